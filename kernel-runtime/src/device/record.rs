//! Where a running kernel writes down a fault.

/// How many the device has: the most launches that may have faulted and are not yet settled.
pub(super) const RECORDS: usize = 1024;

/// The words in which one launch reports. All are zero if it has no fault.
pub(crate) type Record = [u32; 4];

/// The place of each word in a [`Record`].
pub(crate) mod word {
    /// The number of the message, from 1 up.
    pub const CODE: usize = 0;
    pub const INDEX_LOW: usize = 1;
    pub const INDEX_HIGH: usize = 2;
    /// The size that the index is outside of, beside [`CLAIMED`].
    pub const SIZE: usize = 3;
    /// Only the thread that sets this bit writes an index, so that the words belong together.
    pub const CLAIMED: u32 = 1 << 31;
}

/// The name of each launch-time value that is the code of a message. No argument can have it.
pub(crate) const FAULT_PARAMETER: &str = "fault code";
/// The name of the launch-time value that tells a kernel at which word its record starts.
pub(crate) const RECORD_PARAMETER: &str = "fault_record";
/// What that value is for word 0. Equal constants share a parameter, so this is one that nothing else has.
pub(crate) const FIRST_RECORD: u32 = 0xFA01_7000;
