//! Values arrive whole, or the copy says why not.
