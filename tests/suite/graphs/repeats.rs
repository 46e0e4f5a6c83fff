//! What is made twice is made once, unless something could tell.

use super::{launches, noise, own_device};
use tilewright::{
    Result,
    capture::{Capture, Replay, without_repeats},
    ops::{self, Value, graph::Graph},
    prelude::*,
};

#[kernel(workgroup_size = 2)]
fn set(x: &View<f32>, factor: f32, y: &mut View<f32>) {
    y[global_id()] = factor * x[global_id()];
}

#[kernel(workgroup_size = 2)]
fn add(x: &View<f32>, y: &mut View<f32>) {
    y[global_id()] += x[global_id()];
}

#[kernel(workgroup_size = 2)]
fn set_both(x: &View<f32>, y: &mut View<f32>, z: &mut View<f32>) {
    y[global_id()] = x[global_id()];
    z[global_id()] = 2.0 * x[global_id()];
}

/// Launches at random among a few storages, of which the first two are inputs and the last two outputs.
fn random_launches(storages: &[Tensor], random: &mut fastrand::Rng) -> Result<()> {
    let (grid, mut next) = (Grid::covering(2), 2);
    while next < storages.len() {
        // Most launches fill the next storage from an early one, and so they often repeat each other.
        let from = random.usize(..next) >> random.u8(..3);
        let other = Some(random.usize(2..=next)).filter(|&other| other != from && other != next);
        let kind = random.u8(..8);
        match (kind, other) {
            (0 | 1, Some(to)) => add::launch(grid, &storages[from], &storages[to])?,
            (2, Some(to)) => set::launch(grid, &storages[from], 2.0, &storages[to])?,
            (3, Some(to)) => set_both::launch(grid, &storages[from], &storages[to], &storages[next])?,
            _ => set::launch(grid, &storages[from], f32::from(2 + kind % 2), &storages[next])?,
        }
        next += usize::from(kind >= 3 || other.is_none());
    }
    let (sum, others) = storages.split_last().expect("there are outputs");
    others.iter().try_for_each(|other| add::launch(grid, other, sum))
}

#[test]
fn random_launches_give_the_same_without_their_repeats() -> Result<()> {
    let device = &own_device();
    let given = [[1.0_f32, -2.0], [5.0, 7.0]].map(|values| Tensor::from_slice(device, &values, &[2]).unwrap());
    let mut saved = 0;
    for seed in 0..300 {
        let run = |keeps_repeats: bool| -> Result<_> {
            let capture = Capture::begin()?;
            let storages = (0..8).map(|_| Tensor::empty(device, &[2], DType::F32)).collect::<Result<Vec<_>>>()?;
            random_launches(&storages, &mut fastrand::Rng::with_seed(seed))?;
            let (inputs, outputs, all) = (&storages[..2], &storages[6..], capture.take());
            let launches = if keeps_repeats { all } else { without_repeats(all, inputs, outputs) };
            let (count, replay) = (launches.len(), Replay::new(device, inputs, launches, outputs)?);
            drop(capture);
            let values =
                replay.run(&given.each_ref())?.iter().map(Tensor::to_vec::<f32>).collect::<Result<Vec<_>>>()?;
            Ok((count, values))
        };
        let ((all, expected), (fewer, values)) = (run(true)?, run(false)?);
        assert_eq!(values, expected, "seed {seed}");
        saved += all - fewer;
    }
    assert!(saved > 50, "only {saved} launches were left out");
    Ok(())
}

#[test]
fn layers_of_attention_search_their_mask_once() -> Result<()> {
    let (device, random) = (&own_device(), &mut fastrand::Rng::with_seed(1));
    let text = "graph(%x : Tensor, %mask : Tensor):
        %y : Tensor = aten::scaled_dot_product_attention(%x, %x, %x, %mask)
        %z : Tensor = aten::scaled_dot_product_attention(%y, %y, %y, %mask)
        return (%z)";
    let mask = ops::tril(&Tensor::from_slice(device, &[true; 36], &[6, 6])?)?;
    let inputs = [noise(device, &[1, 2, 6, 8], random), mask].map(Value::from);
    assert_eq!(launches(&Graph::parse(text).unwrap(), device, &inputs, "the graph"), [4, 6]);
    Ok(())
}
