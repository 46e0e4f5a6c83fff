use super::{schedule::Work, *};
use tilewright_runtime::{Device, Target};

#[test]
fn a_prologue_and_an_epilogue_join_one_launch() -> Result<()> {
    let device = Device::new()?;
    let x = Tensor::from_slice(&device, &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
    let shift = Tensor::from_slice(&device, &[1_i32, 0, -1], &[3])?;
    let scale = Tensor::from_slice(&device, &[10.0_f32, 100.0], &[2, 1])?;
    let (sums, rests) = (Tensor::empty(&device, &[2, 1], DType::F32)?, Tensor::empty(&device, &[2, 3], DType::I32)?);
    let before = device.launch_count();
    Reduction {
        sizes: &[2, 3],
        axes: [1].into_iter().collect(),
        sources: &[Source::Tensor(&x), Source::Tensor(&shift)],
        terms: formulas!(DType::F32, |x, shift| [(x + shift) * x]),
        fold: Fold::Sums(1),
        dtype: DType::F32,
        later_sources: &[Source::Tensor(&scale)],
        results: formulas!(DType::F32, |sum, x, _shift, scale| [sum * scale, sum, sum - x]),
        outputs: &[Output::Row(&sums), Output::Unwanted, Output::Element(&rests)],
    }
    .run()?;
    assert_eq!(device.launch_count() - before, 1);
    assert_eq!(sums.to_vec::<f32>()?, [120.0, 7500.0]);
    assert_eq!(rests.to_vec::<i32>()?, [11, 10, 9, 71, 70, 69]);
    Ok(())
}

/// A chunk is one wide access of the result, which may be several of a source or a part of one.
#[test]
fn sources_and_results_of_any_widths_meet_in_a_tile() -> Result<()> {
    let (device, sizes) = (Device::new()?, [3, 64]);
    let values: Vec<f32> = (0..192).map(|i| (i % 7) as f32).collect();
    let expected = Vec::from_iter(values.chunks(64).flat_map(|row| row.iter().map(|x| row.iter().sum::<f32>() + x)));
    let dtypes = [DType::F16, DType::F32, DType::I64];
    for (from, to) in dtypes.into_iter().flat_map(|from| dtypes.map(|to| (from, to))) {
        let x = crate::engines::copy::contiguous_as(&Tensor::from_slice(&device, &values, &sizes)?, from)?;
        let out = Tensor::empty(&device, &sizes, to)?;
        Reduction {
            sizes: &sizes,
            axes: [1].into_iter().collect(),
            sources: &[Source::Tensor(&x)],
            terms: unchanged(DType::F32),
            fold: Fold::Sums(1),
            dtype: DType::F32,
            later_sources: &[],
            results: formulas!(DType::F32, |sum, x| [sum + x]),
            outputs: &[Output::Element(&out)],
        }
        .run()?;
        assert_eq!(crate::engines::copy::contiguous_as(&out, DType::F32)?.to_vec::<f32>()?, expected, "{from} to {to}");
    }
    Ok(())
}

#[test]
fn a_split_sum_has_the_same_bits_on_every_run() -> Result<()> {
    let device = Device::new()?;
    let values: Vec<f32> = (0..300_000_u32).map(|i| (i as f32).sin() * 1e3).collect();
    let x = Tensor::from_slice(&device, &values, &[values.len()])?;
    let before = device.launch_count();
    let sums = (0..4).map(|_| Ok(crate::sum(&x)?.to_vec::<f32>()?[0].to_bits())).collect::<Result<Vec<_>>>()?;
    assert_eq!(device.launch_count() - before, 8);
    assert_eq!(sums, [sums[0]; 4]);
    Ok(())
}

fn assorted_work() -> impl Iterator<Item = Work> {
    let counts = [1, 3, 49, 130, 1000, 6272, 50_265, 3_000_000];
    let sizes = counts.into_iter().flat_map(move |bundles| counts.map(|chunks| (bundles, chunks)));
    sizes.flat_map(|(bundles, chunks)| {
        (0..16).map(move |kind: usize| Work {
            across: kind & 1 == 1,
            lanes: 1 << (kind >> 2),
            chunk_bytes: 2 << (kind >> 2),
            bundles,
            neighbours: bundles,
            chunks,
            streams: 1 + chunks % 2,
            writes_elements: kind & 2 == 2,
        })
    })
}

#[test]
fn every_schedule_fits_the_device_and_leaves_no_thread_a_long_row_while_others_idle() {
    let mut large = Target::interpreter();
    large.costs = tilewright_runtime::Costs::discrete(128, 48 << 10);
    for (target, work) in [large, Target::portable()].iter().flat_map(|t| assorted_work().map(move |work| (t, work))) {
        let super::Schedule { teams, parts, .. } = work.schedule(target);
        let workgroups = work.bundles.div_ceil(teams.count) * parts;
        let context = format!("{work:?} gets {teams:?} in {parts} parts");
        assert!(
            teams.threads().is_power_of_two() && teams.threads() <= target.max_workgroup_size as usize,
            "{context}"
        );
        assert!(!teams.holds_rows || parts == 1 && work.chunks.div_ceil(teams.members) == teams.depth, "{context}");
        let rounds = work.chunks.div_ceil(teams.members * teams.depth * parts);
        assert!(rounds <= 128 || 2 * workgroups >= target.costs.processors, "{context}");
    }
}

#[test]
fn an_earlier_schedule_is_kept_only_for_work_that_it_can_do() {
    let (mut random, choices) = (fastrand::Rng::with_seed(1), tilewright_runtime::capture::Choices::default());
    let (target, mut kept) = (Target::h100(), 0);
    for _ in 0..4000 {
        let [bundles, chunks] = [14, 12].map(|bits| 1 + (random.usize(..1 << bits) >> random.u32(..4)));
        let (across, lanes) = (random.bool(), 4 << random.u32(..2));
        let (chunk_bytes, neighbours, writes_elements) = (2 * lanes, bundles, random.bool());
        let work = Work { across, lanes, chunk_bytes, bundles, neighbours, chunks, streams: 1, writes_elements };
        let super::Schedule { teams, parts, is_split } = choices.offer(random.u8(..), || work.schedule(&target));
        kept += usize::from(teams != work.schedule(&target).teams);
        let context = format!("{work:?} gets {teams:?} in {parts} parts");
        assert_eq!((teams.across, teams.lanes), (across, lanes), "{context}");
        assert!(is_split || parts == 1, "{context}");
        assert!(!teams.holds_rows || !is_split && chunks <= teams.members * teams.depth, "{context}");
    }
    assert!(kept > 100, "only {kept} differ from the best");
}
