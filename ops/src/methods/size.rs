//! The integers that may stand for a size.

/// A size: a tensor's own, which is a `usize`, or a signed number, which may be -1.
pub trait Size: Copy {
    /// As operators take it.
    #[doc(hidden)]
    fn signed(self) -> i64;
}

impl Size for usize {
    fn signed(self) -> i64 {
        // A cast would turn the largest into -1.
        self.try_into().unwrap_or(i64::MAX)
    }
}

impl Size for i64 {
    fn signed(self) -> i64 {
        self
    }
}

impl Size for i32 {
    fn signed(self) -> i64 {
        self.into()
    }
}
