//! Data Factory's wildcards, within one name.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Wildcard(Vec<Token>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    Literal(char),
    /// `?`, which unlike a shell's may match nothing.
    AtMostOne,
    /// `*`
    Any,
}

impl Wildcard {
    pub fn new(pattern: &str) -> Self {
        let mut characters = pattern.chars().peekable();
        let tokens = std::iter::from_fn(|| {
            Some(match characters.next()? {
                '*' => Token::Any,
                '?' => Token::AtMostOne,
                '^' => Token::Literal(characters.next_if(|next| "*?^".contains(*next)).unwrap_or('^')),
                other => Token::Literal(other),
            })
        });
        Self(tokens.collect())
    }

    /// Matches this name and no other.
    pub fn exactly(name: &str) -> Self {
        Self(name.chars().map(Token::Literal).collect())
    }

    /// What every match begins with.
    pub fn start(&self) -> String {
        let literal = |token: &Token| match token {
            Token::Literal(character) => Some(*character),
            Token::AtMostOne | Token::Any => None,
        };
        self.0.iter().map_while(literal).collect()
    }

    /// The only name that matches, if there is only one.
    pub fn literal(&self) -> Option<String> {
        self.0.iter().all(|token| matches!(token, Token::Literal(_))).then(|| self.start())
    }

    /// Whether it asks for nothing in particular, as `*` and `*.*` do.
    pub fn is_general(&self) -> bool {
        self.0.iter().all(|token| matches!(token, Token::Any | Token::AtMostOne | Token::Literal('.')))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matches_by(name, |left, right| left == right)
    }

    pub fn matches_in_any_case(&self, name: &str) -> bool {
        self.matches_by(name, |left, right| left.to_lowercase().eq(right.to_lowercase()))
    }

    /// Follows every way of matching at once, so no pattern makes it backtrack.
    fn matches_by(&self, name: &str, same: impl Fn(char, char) -> bool) -> bool {
        let name: Vec<char> = name.chars().collect();
        // Whether the tokens so far can match the name's first so many characters.
        let mut reached = vec![false; name.len() + 1];
        reached[0] = true;
        for token in &self.0 {
            match *token {
                Token::Any => (1..reached.len()).for_each(|end| reached[end] |= reached[end - 1]),
                Token::AtMostOne => (1..reached.len()).rev().for_each(|end| reached[end] |= reached[end - 1]),
                Token::Literal(wanted) => {
                    for end in (1..reached.len()).rev() {
                        reached[end] = reached[end - 1] && same(name[end - 1], wanted);
                    }
                    reached[0] = false;
                }
            }
        }
        reached[name.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_documented() {
        for (pattern, name, expected) in [
            ("*.csv", "a.b.csv", true),
            ("*.csv", ".csv", true),
            ("*.csv", "a.csv.bak", false),
            ("*.csv", "a.CSV", false),
            ("???20180427.txt", "ab20180427.txt", true),
            ("???20180427.txt", "abcd20180427.txt", false),
            ("a?c", "a語c", true),
            ("a^*", "a*", true),
            ("a^*", "ab", false),
            ("a^^^?", "a^?", true),
            ("a^b^", "a^b^", true),
            ("[a].+", "[a].+", true),
        ] {
            assert_eq!(Wildcard::new(pattern).matches(name), expected, "{pattern} on {name}");
        }
        assert!(Wildcard::new("*.csv").matches_in_any_case("A.CSV"));
        assert!(!Wildcard::new(&"*a".repeat(100)).matches(&format!("{}b", "a".repeat(500))));
    }

    #[test]
    fn the_literal_part_is_unescaped() {
        assert_eq!(Wildcard::new("a^*b*c").start(), "a*b");
        assert_eq!(Wildcard::new("a^*b*c").literal(), None);
        assert_eq!(Wildcard::new("a^?").literal().as_deref(), Some("a?"));
    }
}
