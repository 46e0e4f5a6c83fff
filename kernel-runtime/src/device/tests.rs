//! Ordering and pooling, on the device that the environment names.

use super::*;
use crate::{DType, ErrorKind, Memory, Tensor};
use tilewright_ir::*;

/// A kernel of one thread over `u32` buffers, written as bare IR.
pub(super) struct Sketch(pub Kernel);

impl Sketch {
    pub fn new(name: &str, buffers: u32, parameters: u32) -> Self {
        let memory = |i| tilewright_ir::Memory {
            name: format!("buffer{i}"),
            format: Format::U32,
            space: Space::Storage,
            loops: vec![],
            location: tilewright_ir::Location::caller(),
        };
        Self(Kernel {
            name: name.into(),
            workgroup_size: 1,
            values: Vec::new(),
            variables: Vec::new(),
            memories: (0..buffers).map(memory).collect(),
            bindings: (0..buffers).map(MemoryId).collect(),
            parameters: (0..parameters).map(|i| format!("word{i}")).collect(),
            body: Vec::new(),
        })
    }

    fn push(&mut self, kind: Kind) {
        self.0.body.push(Statement { kind, location: tilewright_ir::Location::caller() });
    }

    fn value(&mut self, ty: Type, op: Op) -> ValueId {
        let id = ValueId(self.0.values.len() as u32);
        self.0.values.push(Value { ty, op, name: None });
        if !matches!(op, Op::Constant(_) | Op::Parameter(_)) {
            self.push(Kind::Let(id));
        }
        id
    }

    fn first_word(&mut self, buffer: u32) -> Access {
        Access { memory: MemoryId(buffer), index: self.value(Type::U32, Op::Constant(0)), lanes: 1, guard: None }
    }

    /// `buffer1[0] = buffer0[0] + ` the last parameter.
    pub fn add(parameters: u32) -> Kernel {
        let mut sketch = Self::new("add", 2, parameters);
        let (from, to) = (sketch.first_word(0), sketch.first_word(1));
        let packet = sketch.value(Type::Packet(Format::U32, 1), Op::Load(from));
        let x = sketch.value(Type::U32, Op::Lane(packet, 0));
        let y = sketch.value(Type::U32, Op::Parameter(parameters - 1));
        let sum = sketch.value(Type::U32, Op::Binary(Binary::Add, x, y));
        sketch.push(Kind::Store(to, [sum][..].into()));
        sketch.0
    }
}

pub(super) fn launch(
    program: &Arc<Program>,
    tensors: [&Tensor; 2],
    parameters: &[u32],
    workgroups: [u32; 3],
) -> Result<()> {
    let bindings = tensors.iter().map(|tensor| Some((tensor.storage(), 0)));
    tensors[1].device().dispatch(Dispatch { program, parameters, workgroups, load: 0.0 }, bindings)
}

pub(super) fn add(program: &Arc<Program>, x: &Tensor, parameters: &[u32]) -> Result<Tensor> {
    let sum = Tensor::empty(x.device(), &[1], DType::U32)?;
    launch(program, [x, &sum], parameters, [1; 3])?;
    Ok(sum)
}

#[test]
fn uploads_and_clears_of_recycled_buffers_keep_their_place() -> Result<()> {
    let device = Device::new()?;
    let program = device.compile(&Sketch::add(2), None)?;
    for len in [1, 4096, 5000] {
        let mut sums = Vec::new();
        for i in 0..150 {
            let x = match i % 3 {
                0 => Tensor::zeros(&device, &[len], DType::U32)?,
                _ => Tensor::from_slice(&device, &vec![i; len], &[len])?,
            };
            sums.push(add(&program, &x, &[0, 1000])?);
        }
        for (i, sum) in (0..).zip(sums) {
            assert_eq!(sum.to_vec::<u32>()?, [if i % 3 == 0 { 1000 } else { 1000 + i }]);
        }
    }
    assert_eq!(device.launch_count(), 450);
    Ok(())
}

#[test]
fn each_launch_sees_its_own_parameters_however_they_are_passed() -> Result<()> {
    let device = Device::new()?;
    let programs = [2, 200, 3, 4096].map(|words| (words as usize, device.compile(&Sketch::add(words), None).unwrap()));
    let mut x = Tensor::zeros(&device, &[1], DType::U32)?;
    for (i, (words, program)) in (1..=3000).zip(programs.iter().cycle()) {
        let mut parameters = vec![0; *words];
        parameters[words - 1] = i;
        x = add(program, &x, &parameters)?;
    }
    assert_eq!(x.to_vec::<u32>()?, [3000 * 3001 / 2]);
    Ok(())
}

#[test]
fn threads_share_a_device() -> Result<()> {
    let device = Device::new()?;
    let program = device.compile(&Sketch::add(2), None)?;
    let work = |thread: u32| {
        for round in 0..40 {
            let len = 1 + (round * 997) as usize;
            let mut x = Tensor::from_slice(&device, &vec![round; len], &[len]).unwrap();
            for _ in 0..round {
                x = add(&program, &x, &[0, thread]).unwrap();
            }
            assert_eq!(x.to_vec::<u32>().unwrap(), [round + round * thread]);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || work(thread))));
    Ok(())
}

#[test]
fn a_bad_launch_is_refused_and_spoils_nothing() -> Result<()> {
    let (device, other) = (Device::new()?, Device::open(Backend::Cpu, false)?);
    let program = device.compile(&Sketch::add(2), None)?;
    let x = add(&program, &Tensor::zeros(&device, &[1], DType::U32)?, &[0, 5])?;
    let (y, foreign) = (Tensor::zeros(&device, &[1], DType::U32)?, Tensor::zeros(&other, &[1], DType::U32)?);
    let launch = |input: &Tensor, parameters: &[u32], grid| launch(&program, [input, &x], parameters, grid);
    assert!(launch(&foreign, &[0, 1], [1; 3]).unwrap_err().reason().contains("another device"));
    assert!(launch(&y, &[0], [1; 3]).unwrap_err().reason().contains("2 parameters"));
    assert!(launch(&y, &[0, 1], [65_536, 1, 1]).unwrap_err().reason().contains("65535"));
    launch(&y, &[0, 1], [1, 0, 1])?;
    assert_eq!((x.to_vec::<u32>()?, device.launch_count()), (vec![5], 1));

    let refusal = device.compile(&Sketch::new("wide", 65, 1).0, None).err().unwrap();
    assert_eq!((refusal.kind(), refusal.operator()), (ErrorKind::Unsupported, Some("wide")));
    Ok(())
}

#[test]
fn a_buffer_past_the_limit_is_refused() -> Result<()> {
    let device = Device::new()?;
    let limit = device.target().max_buffer_bytes;
    let error = Storage::new(&device, limit + 1).err().unwrap();
    assert!(error.kind() == ErrorKind::Unsupported && error.reason().contains(&limit.to_string()), "{error}");
    Ok(())
}

#[test]
fn freed_buffers_are_reused_until_they_are_given_back() -> Result<()> {
    let device = Device::new()?;
    let id = |bytes| Storage::new(&device, bytes).map(|storage| storage.id());
    let (old, new) = (id(1000)?, id(1500)?);
    device.synchronize()?;
    assert_eq!((id(1020)?, id(1500)?), (old, new));
    let held = Storage::new(&device, 1000)?;
    assert_eq!(
        device.memory(),
        Memory { in_use: 1024, idle: 1536, peak_in_use: 1536, peak_held: 2560, allocations: 2 }
    );
    device.empty_pool()?;
    device.reset_peak_memory();
    assert_eq!(device.memory(), Memory { in_use: 1024, idle: 0, peak_in_use: 1024, peak_held: 1024, allocations: 2 });
    assert!(held.id() == old && id(1500)? != new);
    Ok(())
}

#[test]
fn running_out_of_memory_empties_the_pool_and_loses_no_work() -> Result<()> {
    let device = Device::new()?;
    let x = Tensor::from_slice(&device, &[40u32], &[1])?;
    let (sum, idle) = (add(&device.compile(&Sketch::add(2), None)?, &x, &[0, 2])?, x.storage().id());
    drop(x);
    let mut attempts = 0;
    let outcome: Result<()> = device.retry_with_empty_pool(|| {
        attempts += 1;
        Err(buffer::out_of_memory(16))
    });
    assert_eq!((outcome.unwrap_err().kind(), attempts), (ErrorKind::OutOfMemory, 2));
    assert_ne!(Storage::new(&device, 4)?.id(), idle);
    assert_eq!(sum.to_vec::<u32>()?, [42]);
    Ok(())
}

#[test]
fn a_device_is_freed_with_its_last_tensor_whatever_is_queued() -> Result<()> {
    let device = Device::new()?;
    let (program, shared) = (device.compile(&Sketch::add(2), None)?, Arc::downgrade(&device.0));
    let mut x = Tensor::zeros(&device, &[1], DType::U32)?;
    drop(device);
    for _ in 0..9 {
        x = add(&program, &x, &[0, 1])?;
    }
    drop(x);
    assert!(shared.upgrade().is_none());
    Ok(())
}
