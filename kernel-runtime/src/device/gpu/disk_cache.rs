//! Keeps the driver's compiled pipelines from one process to the next, where wgpu can: on Vulkan.
//!
//! The file is [`HEADER`], a checksum, and the driver's own data. One that is damaged, too large or of another version
//! counts as empty, and is replaced. A file that cannot be written costs only time, so nothing is said of it.

use crate::device::settings::cache_folder;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It ends with the version of the format.
const HEADER: &[u8] = b"tilewright pipelines 1\n";
/// A driver never drops a pipeline, so past this the cache starts again.
const MOST_BYTES: u64 = 128 << 20;

pub(super) struct DiskCache {
    pub raw: wgpu::PipelineCache,
    path: PathBuf,
    /// The length of the driver's data when it was last read or written.
    stored: AtomicUsize,
}

impl DiskCache {
    pub fn open(device: &wgpu::Device) -> Option<Self> {
        let adapter = wgpu::util::pipeline_cache_key(&device.adapter_info())?;
        let path = cache_folder()?.join("pipelines").join(adapter);
        device.features().contains(wgpu::Features::PIPELINE_CACHE).then(|| Self::at(device, path))
    }

    pub fn at(device: &wgpu::Device, path: PathBuf) -> Self {
        let data = read(&path);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the checksum shows that the data is what `get_data` gave. wgpu itself drops that of another driver.
        let raw = unsafe { device.create_pipeline_cache(&descriptor) };
        Self { raw, path, stored: data.map_or(0, |data| data.len()).into() }
    }

    /// Writes the file, if the driver has added anything.
    pub fn save(&self) {
        if let Some(data) = self.raw.get_data().filter(|data| self.stored.swap(data.len(), Relaxed) != data.len()) {
            _ = write(&self.path, &data);
        }
    }
}

/// A new Rust may hash otherwise, which costs one rebuild.
fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut start, mut data) = (std::fs::File::open(path).ok()?, [0; HEADER.len() + 8], Vec::new());
    file.metadata().ok().filter(|metadata| metadata.len() <= MOST_BYTES)?;
    file.read_exact(&mut start).and_then(|()| file.read_to_end(&mut data)).ok()?;
    (start.strip_prefix(HEADER)? == checksum(&data)).then_some(data)
}

/// The file appears whole, however many processes write it. The last one wins.
fn write(path: &Path, data: &[u8]) -> io::Result<()> {
    if data.len() as u64 > MOST_BYTES {
        return std::fs::remove_file(path);
    }
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    [HEADER, &checksum(data), data].iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path).map(drop).map_err(|refusal| refusal.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_changed_or_cut_anywhere_counts_as_empty() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("new").join("file");
        write(&path, b"the driver's data")?;
        assert_eq!(read(&path).unwrap(), b"the driver's data");
        let whole = std::fs::read(&path)?;
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 3;
            for damaged in [&changed, &whole[..at]] {
                std::fs::write(&path, damaged)?;
                assert_eq!(read(&path), None, "{at}");
            }
        }
        Ok(())
    }
}
