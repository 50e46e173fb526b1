// Users' JSON, read as text. `JSON.parse` would round long numbers, and put names such as "2025" first.

/** Where the string that opens at `start` ends, or the text does. @param {string} json @param {number} start */
function endOfString(json, start) {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** The brackets, commas and colons outside strings, with their places. @param {string} json @returns {Generator<[string, number]>} */
function* marks(json) {
  const next = /["{}[\],:]/g;
  for (let found = next.exec(json); found; found = next.exec(json)) {
    if (found[0] === '"') next.lastIndex = endOfString(json, found.index);
    else yield [found[0], found.index];
  }
}

/** @param {string} json Without spaces between its tokens. It may have been cut short. */
export function indented(json) {
  let [text, from, depth] = ["", 0, 0];
  const line = () => `\n${"  ".repeat(depth)}`;
  for (const [mark, at] of marks(json)) {
    text += json.slice(from, at);
    from = at + 1;
    if ("{[".includes(mark)) {
      depth++;
      text += ["}", "]"].includes(json[from]) ? mark : mark + line();
    } else if ("}]".includes(mark)) {
      depth--;
      text += "{[".includes(json[at - 1]) ? mark : line() + mark;
    } else text += mark === ":" ? ": " : mark + line();
  }
  return text + json.slice(from);
}

/** The JSON of an array's items, or of an object's names and values in turn. @param {string} json */
export function items(json) {
  const found = [];
  let [from, depth] = [1, 0];
  for (const [mark, at] of marks(json)) {
    if ("{[".includes(mark)) depth++;
    else if (depth === 1) {
      found.push(json.slice(from, at).trim());
      from = at + 1;
    }
    if ("}]".includes(mark)) depth--;
  }
  return found.filter(Boolean);
}

/** The JSON of an object's values, by their names and in their order. @param {string} json @returns {Map<string, string>} */
export function members(json) {
  const all = items(json);
  return new Map(all.flatMap((each, index) => (index % 2 ? [[JSON.parse(all[index - 1]), each]] : [])));
}
