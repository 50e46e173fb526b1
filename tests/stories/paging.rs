//! A paged source gives every page once, or an error.
