//! A copy of files damages nothing, and leaves nothing stale.
