//! Retries with exponential back-off.

use std::time::Duration;

use gristmill_telemetry::metrics;

use crate::Result;

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// Tries in all, the first included.
    pub tries: u32,
    pub first_pause: Duration,
    pub longest_pause: Duration,
}

impl Backoff {
    /// Rides out about a minute of throttling.
    pub const STORE: Self =
        Self { tries: 12, first_pause: Duration::from_millis(50), longest_pause: Duration::from_secs(20) };

    /// The pause after the given number of failures. Half of it is random, so that requests which
    /// were throttled together do not return together.
    pub fn pause(&self, failures: u32) -> Duration {
        let doubled = self.first_pause.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest_pause).mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// Repeats an idempotent request for as long as its error is retryable.
    pub async fn run<T, F: Future<Output = Result<T>>>(&self, mut request: impl FnMut() -> F) -> Result<T> {
        let mut failures = 0;
        loop {
            let mut error = match request().await {
                Err(error) if error.retryable => error,
                settled => return settled,
            };
            failures += 1;
            if failures >= self.tries {
                error.message = format!("{} It was tried {failures} times.", error.message);
                return Err(error);
            }
            tracing::debug!(code = error.code, failures, "retrying a request");
            metrics::retried(metrics::Retry::Request);
            tokio::time::sleep(self.pause(failures)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    async fn tries_made(error: Error, successful_try: u32) -> (u32, bool) {
        let mut tries = 0;
        let result = Backoff::STORE
            .run(|| {
                tries += 1;
                std::future::ready(if tries == successful_try { Ok(()) } else { Err(error.clone()) })
            })
            .await;
        (tries, result.is_ok())
    }

    #[tokio::test(start_paused = true)]
    async fn only_retryable_errors_are_retried_and_not_for_ever() {
        assert_eq!(tries_made(Error::transient("Busy", ""), 3).await, (3, true));
        assert_eq!(tries_made(Error::transient("Busy", ""), 99).await, (12, false));
        assert_eq!(tries_made(Error::user("Denied", ""), 3).await, (1, false));
    }

    #[test]
    fn pauses_double_up_to_the_longest() {
        let millis = |failures| Backoff::STORE.pause(failures).as_millis();
        assert!((25..=50).contains(&millis(1)));
        assert!((200..=400).contains(&millis(4)));
        assert!((10_000..=20_000).contains(&millis(99)));
    }
}
