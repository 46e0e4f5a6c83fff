//! What the layers above keep for each device, such as compiled kernels and plans. The device never looks inside.

use std::{any::Any, sync::OnceLock};

/// One value of each of a few types, found with no lock.
#[derive(Default)]
pub(super) struct Attachments([OnceLock<Box<dyn Any + Send + Sync>>; 6]);

impl Attachments {
    #[inline]
    pub fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        let mut slots = self.0.iter().map(|slot| slot.get_or_init(|| Box::new(T::default())));
        slots.find_map(|attached| attached.downcast_ref()).expect("there is a slot for each type that is attached")
    }
}
