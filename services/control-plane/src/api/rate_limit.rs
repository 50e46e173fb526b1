//! Keeps one token's requests from crowding out the others'.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tonic::Status;

use crate::record::Holder;

pub(crate) struct RateLimit {
    per_minute: NonZeroU32,
    by_holder: DefaultKeyedRateLimiter<String>,
}

impl RateLimit {
    /// A token may use a whole minute's requests at once.
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self { per_minute, by_holder: RateLimiter::keyed(Quota::per_minute(per_minute)) }
    }

    pub fn admit(&self, holder: &Holder) -> Result<(), Status> {
        self.by_holder.check_key(&holder.name).map_err(|early| {
            let seconds = early.wait_time_from(self.by_holder.clock().now()).as_secs() + 1;
            let mut status = Status::resource_exhausted(format!(
                "This token has made more than {} requests a minute. Try again in {seconds} s, or raise the server's --requests-per-minute.",
                self.per_minute
            ));
            status.metadata_mut().insert("retry-after", seconds.into());
            status
        })
    }
}
