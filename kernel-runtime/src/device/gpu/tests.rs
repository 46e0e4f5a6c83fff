//! What only a GPU can do wrong. These need an adapter: run them with `--include-ignored`.

use super::pipelines::{Recipe, Signature};
use super::*;
use crate::device::Engine;
use crate::device::tests::{Sketch, add, launch};
use crate::{Backend, DType, Device, ErrorKind, Tensor};

fn gpu(device: &Device) -> &Gpu {
    let Engine::Gpu(gpu) = &device.0.engine else { panic!("{device:?} is not a GPU") };
    gpu
}

fn compile(device: &Device, source: String) -> Result<Arc<Pipeline>> {
    let signature = Signature { buffers: 0, written: 0 };
    let recipe = Recipe {
        source,
        signature,
        immediate_bytes: 0,
        may_loop_forever: false,
        multiplies_fragments: false,
        lanes: None,
    };
    gpu(device).pipelines.get(&gpu(device).context, recipe)
}

#[test]
#[ignore = "needs a GPU adapter"]
fn pipelines_are_shared_and_a_failed_compile_does_no_harm() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let source = wgsl::print(&Sketch::new("nothing", 0, 1).0, &crate::Target::portable()).unwrap().source;
    let broken = compile(&device, format!("{source} misplaced_word"))?;
    gpu(&device).wait_for_compiler(&broken)?;
    let error = broken.error().unwrap();
    assert!(error.kind() == ErrorKind::Kernel && error.reason().contains("misplaced_word"), "{error}");

    let pipeline = compile(&device, source.clone())?;
    assert!(Arc::ptr_eq(&pipeline, &compile(&device, source)?));
    gpu(&device).context.compiler.finish();
    assert_eq!(Arc::strong_count(&pipeline), 1);
    gpu(&device).launch(&pipeline, &[], &[0], [1; 3], 0.0)?;
    device.synchronize()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_buffer_bound_for_reading_and_for_writing_is_refused_at_once() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let (program, x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
    let error = launch(&program, [&x, &x], &[0, 1], [1; 3]).unwrap_err();
    assert_eq!((error.kind(), x.to_vec::<u32>()?), (ErrorKind::Kernel, vec![0]));
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn eviction_frees_a_buffer_that_a_queued_launch_and_a_bind_group_hold() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let allocated = || gpu(&device).context.device.generate_allocator_report().unwrap().total_allocated_bytes;
    let large = Tensor::empty(&device, &[LARGE_RELEASE as usize / 4], DType::U32)?;
    let _sum = add(&device.compile(&Sketch::add(2), None)?, &large, &[0, 1])?;
    drop(large);
    assert!(allocated() > LARGE_RELEASE);
    gpu(&device).release(device.0.pool.lock().drain())?;
    assert!(allocated() < LARGE_RELEASE / 8);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn transfers_of_every_size_reuse_their_staging_buffers() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let offsets = || {
        let report = gpu(&device).context.device.generate_allocator_report().unwrap();
        report
            .allocations
            .iter()
            .map(|allocation| (allocation.offset, allocation.size))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let bytes: Vec<u8> = (0..(17 << 20) + 3).map(|at: u32| (at % 251) as u8).collect();
    let round_trips = || {
        for len in [1, 16 << 10, (16 << 10) + 1, (64 << 10) + 1, (8 << 20) + 1, bytes.len()] {
            let x = Tensor::from_slice(&device, &bytes[..len], &[len])?;
            assert!(
                x.to_vec::<u8>()? == bytes[..len] && x.narrow(0, 1, len - 1)?.to_vec::<u8>()? == bytes[1..len],
                "{len}"
            );
        }
        device.synchronize()
    };
    round_trips()?;
    let first = offsets();
    round_trips()?;
    assert_eq!(offsets(), first);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_device_and_an_uncaptured_error_fail_every_later_call() -> Result<()> {
    let lose = |device: &wgpu::Device| device.destroy();
    let misuse = |device: &wgpu::Device| {
        let usage = BufferUsages::empty();
        drop(device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false }));
    };
    for harm in [lose, misuse] {
        let device = Device::open(Backend::Gpu, false)?;
        let (program, x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
        harm(&gpu(&device).context.device);
        let errors = [
            x.to_vec::<u32>().err(),
            add(&program, &x, &[0, 1]).err(),
            device.compile(&Sketch::add(3), None).err(),
            Tensor::zeros(&device, &[1000], DType::F32).err(),
            device.synchronize().err(),
        ];
        assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Device); 5]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_launch_that_would_overfill_a_submission_starts_the_next() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let source = wgsl::print(&Sketch::new("nothing", 0, 1).0, &crate::Target::portable()).unwrap().source;
    let (pipeline, gpu) = (compile(&device, source)?, gpu(&device));
    gpu.wait_for_compiler(&pipeline)?;
    let submissions = [0.4, 0.4, 0.4, 0.5, 3.0, 0.1].map(|load| {
        gpu.launch(&pipeline, &[], &[0], [1; 3], load).unwrap();
        gpu.queue.lock().in_flight.len()
    });
    assert_eq!(submissions, [0, 0, 1, 1, 2, 3]);
    device.synchronize()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn batches_that_another_thread_submits_keep_their_order() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    gpu(&device).queue.lock().submitter = submitter::Submitter::start(&gpu(&device).context);
    let (program, mut x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
    for round in 1..=3 {
        for step in 0..300 {
            // Each small upload is a command, and goes to a buffer that earlier launches have read.
            drop(Tensor::from_slice(&device, &[step], &[1])?);
            x = add(&program, &x, &[0, 1])?;
        }
        // The first round may have been held for the compiler.
        assert!(round == 1 || !gpu(&device).queue.lock().in_flight.is_empty());
        assert_eq!(x.to_vec::<u32>()?, [300 * round]);
        assert!(gpu(&device).queue.lock().is_empty());
    }
    Ok(())
}

/// Keeps every compiler thread busy until the result is dropped.
fn stall_the_compiler(device: &Device) -> Vec<std::sync::mpsc::Sender<()>> {
    let stall = |_| {
        let (sender, receiver) = std::sync::mpsc::channel();
        gpu(device).context.compiler.give(Box::new(move || _ = receiver.recv()), Box::new(|| ()));
        sender
    };
    (0..std::thread::available_parallelism().map_or(1, usize::from)).map(stall).collect()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn launches_and_uploads_go_on_in_order_while_their_kernels_compile() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let (known, mut x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
    add(&known, &x, &[0, 0])?.to_vec::<u32>()?;
    let stall = stall_the_compiler(&device);
    let new = device.compile(&Sketch::add(3), None)?;
    let mut sums = Vec::new();
    for round in 0..1500 {
        x = add(&known, &add(&new, &x, &[0, 0, 2])?, &[0, 1])?;
        sums.push(add(&known, &Tensor::from_slice(&device, &[round], &[1])?, &[0, 7])?);
    }
    assert!(new.doubtful_pipeline().is_some() && gpu(&device).queue.lock().held_count() > 1);
    drop(stall);
    assert_eq!(x.to_vec::<u32>()?, [4500]);
    for round in (0..1500_u32).step_by(97) {
        assert_eq!(sums[round as usize].to_vec::<u32>()?, [round + 7]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_wait_for_the_compiler_can_be_given_up_and_bounds_what_is_held() -> Result<()> {
    static ASKED: AtomicBool = AtomicBool::new(false);
    let device = Device::open(Backend::Gpu, false)?;
    device.interrupt_waits_when(|| !ASKED.swap(true, Relaxed));
    let stall = stall_the_compiler(&device);
    let (program, mut x) = (device.compile(&Sketch::add(2), None)?, Tensor::zeros(&device, &[1], DType::U32)?);
    while !ASKED.load(Relaxed) {
        x = add(&program, &x, &[0, 1])?;
    }
    assert_eq!(gpu(&device).queue.lock().held_count(), queue::MAX_HELD + 1);
    ASKED.store(false, Relaxed);
    assert_eq!(x.to_vec::<u32>().unwrap_err().kind(), ErrorKind::Interrupted);
    drop(stall);
    assert_eq!(x.to_vec::<u32>()?, [device.launch_count() as u32]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_kernel_that_does_not_compile_spoils_only_what_depends_on_it() -> Result<()> {
    let device = Device::open(Backend::Gpu, false)?;
    let [good, mut broken] = [2, 2].map(|words| device.compile(&Sketch::add(words), None).unwrap());
    let signature = Signature { buffers: 2, written: 2 };
    let source = "misplaced_word".into();
    let recipe = Recipe {
        source,
        signature,
        immediate_bytes: 0,
        may_loop_forever: false,
        multiplies_fragments: false,
        lanes: None,
    };
    let pipeline = gpu(&device).pipelines.get(&gpu(&device).context, recipe)?;
    Arc::get_mut(&mut broken).unwrap().code = crate::device::program::Code::Gpu(pipeline);
    let x = Tensor::zeros(&device, &[1], DType::U32)?;
    // In the second round the failure is known at the launch.
    for _ in 0..2 {
        let (spoiled, sound) = (add(&good, &add(&broken, &x, &[0, 1])?, &[0, 1])?, add(&good, &x, &[0, 5])?);
        let error = spoiled.to_vec::<u32>().unwrap_err();
        assert_eq!((error.kind(), error.operator()), (ErrorKind::Kernel, Some("add")));
        assert_eq!(sound.to_vec::<u32>()?, [5]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_damaged_cache_of_pipelines_is_rebuilt() -> Result<()> {
    let (device, folder) = (Device::open(Backend::Gpu, false)?, tempfile::tempdir().unwrap());
    let (raw, path) = (&gpu(&device).context.device, folder.path().join("pipelines"));
    let is_vulkan = raw.adapter_info().backend == wgpu::Backend::Vulkan;
    assert_eq!(raw.features().contains(wgpu::Features::PIPELINE_CACHE), is_vulkan);
    if is_vulkan {
        std::fs::write(&path, "tilewright pipelines 1\nand then nonsense").unwrap();
        disk_cache::DiskCache::at(raw, path.clone()).save();
        let rebuilt = disk_cache::read(&path).unwrap();
        assert_eq!(disk_cache::DiskCache::at(raw, path).raw.get_data(), Some(rebuilt));
    }
    device.synchronize()
}

/// Runs itself in child processes, which exit at different points of the driver's work.
#[test]
#[ignore = "needs a GPU adapter"]
fn the_process_exits_cleanly_with_work_in_flight() -> Result<()> {
    const DELAY: &str = "TILEWRIGHT_TEST_EXIT_AFTER_MS";
    if let Ok(delay) = std::env::var(DELAY) {
        let device = Device::open(Backend::Gpu, false)?;
        let programs: Vec<_> =
            (2..30).map(|words| (words, device.compile(&Sketch::add(words), None).unwrap())).collect();
        let mut x = Tensor::zeros(&device, &[1], DType::U32)?;
        for (words, program) in &programs {
            x = add(program, &x, &vec![0; *words as usize])?;
        }
        std::thread::sleep(std::time::Duration::from_millis(delay.parse().unwrap()));
        // Like a return from `main` with a tensor in a static, this drops nothing.
        std::process::exit(42);
    }
    for delay in (0..40).step_by(5) {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "the_process_exits_cleanly"]);
        let output = child.env(DELAY, delay.to_string()).env("MESA_SHADER_CACHE_DISABLE", "true").output().unwrap();
        assert_eq!(output.status.code(), Some(42), "{output:?}");
    }
    Ok(())
}
