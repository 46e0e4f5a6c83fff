//! Threads that work together: grids, workgroup memory, subgroups and atomics.

use crate::support::{device, one_workgroup, ran_with, tensor, zeros};
use tilewright::{Literal, Result, prelude::*};

#[kernel(workgroup_size = 2)]
fn number_the_threads(out: &mut View<u32, 3>) {
    let sizes_agree = workgroup_count(2) == out.size(0) && workgroup_count(0) * workgroup_size() == out.size(2);
    let index = [workgroup_id(2), workgroup_id(1), global_id()];
    out[index] += (((index[0] * workgroup_count(1) + index[1]) * out.size(2) + index[2]) * sizes_agree as usize) as u32;
}

#[test]
fn every_thread_of_a_grid_runs_once_even_past_65535_workgroups() -> Result<()> {
    for [x, y, z] in [[3, 2, 4], [65_535, 1, 1], [65_537, 1, 1], [1, 65_539, 2], [0, 70_000, 1]] {
        let out = zeros(&[z, y, 2 * x], DType::U32);
        number_the_threads::launch(Grid::workgroups([x, y, z]), &out)?;
        assert!(out.to_vec::<u32>()?.into_iter().eq(0..out.len() as u32), "{x} by {y} by {z}");
    }
    Ok(())
}

/// Leaves rubbish behind for the next round, and for the next workgroup.
#[kernel(workgroup_size = 8)]
fn read_fresh_memory<T: Number>(out: &mut View<T, 2>) {
    for round in 0..out.size(0) {
        let mut shared = Shared::<T>::zeros([3, 7]);
        let mut sum = T::one();
        for i in 0..shared.len() {
            sum += shared[shared.unravel(i)];
        }
        barrier();
        shared.store([local_id() % 3, local_id()], Vector::from([sum]));
        out[[round, global_id()]] = sum;
    }
}

#[test]
fn workgroup_memory_starts_at_zero() -> Result<()> {
    for (dtype, one) in
        [(DType::U8, &[1][..]), (DType::F16, &f16::ONE.to_le_bytes()), (DType::I64, &1_i64.to_le_bytes())]
    {
        let out = zeros(&[2, 24], dtype);
        read_fresh_memory::launch(Grid::workgroups([3]), &out)?;
        let mut bytes = vec![0; 48 * one.len()];
        out.read_span(&mut bytes)?;
        assert_eq!(bytes, one.repeat(48), "{dtype}");
    }
    Ok(())
}

#[kernel(workgroup_size = 64)]
fn reverse_then_sum_suffixes(x: &mut View<u32>) {
    let (mut shared, i) = (Shared::<u32>::zeros([64]), local_id());
    let value = x[63 - i];
    storage_barrier();
    x[i] = value;
    storage_barrier();
    shared[i] = x[i];
    let mut distance = 1;
    while distance < x.len() {
        barrier();
        let other = shared.get(i + distance);
        barrier();
        shared[i] += other;
        distance *= 2;
    }
    x[i] = shared[i];
}

#[test]
fn barriers_order_the_threads_of_a_workgroup() -> Result<()> {
    let x = tensor(&Vec::from_iter(0..64_u32));
    reverse_then_sum_suffixes::launch(one_workgroup(), &x)?;
    assert_eq!(x.to_vec::<u32>()?, Vec::from_iter((0..64).rev().map(|n| n * (n + 1) / 2)));
    Ok(())
}

/// Row `i` is what one thread learns, starting with its subgroup and its lane.
#[kernel(workgroup_size = 128)]
fn exchange(out: &mut View<i64, 2>) {
    let (i, lane) = (local_id() as i32, subgroup_lane());
    let (wide, is_odd) = subgroup_shuffle_xor((i as i64 * -(1 << 33), i % 2 == 1), 1);
    let among_some = if i % 4 == 0 { subgroup_sum(1) } else { 0 };
    let (sum, least) = (subgroup_sum(i), subgroup_min(i as f32 - 5.0));
    let votes = subgroup_all(i < 100) as i32 + 2 * subgroup_any(i == 70) as i32;
    let narrow =
        [subgroup_id() as i32, lane as i32, sum, subgroup_inclusive_sum(i), least as i32, subgroup_max(-i), votes];
    let rest = [among_some, subgroup_shuffle(i, subgroup_size() - 1 - lane), is_odd as i32];
    out.store([local_id(), 0], Vector::from(narrow).concat(rest).cast::<i64>().concat([wide]));
}

#[test]
fn subgroups_combine_and_shuffle() -> Result<()> {
    let out = zeros(&[128, 11], DType::I64);
    if !ran_with(
        device().target().subgroups.is_some(),
        "no subgroup operations",
        exchange::launch(one_workgroup(), &out),
    ) {
        return Ok(());
    }
    let values = out.to_vec::<i64>()?;
    let rows: Vec<_> = values.chunks(11).collect();
    for (i, row) in (0..).zip(&rows) {
        let mut members: Vec<i64> = (0..128).filter(|&other| rows[other as usize][0] == row[0]).collect();
        members.sort_by_key(|&other| rows[other as usize][1]);
        let lane = members.iter().position(|&other| other == i).unwrap();
        let (least, partner) = (*members.iter().min().unwrap(), members[lane ^ 1]);
        let votes = i64::from(members.iter().all(|&other| other < 100)) + 2 * i64::from(members.contains(&70));
        let among_some = if i % 4 == 0 { members.iter().filter(|&other| other % 4 == 0).count() as i64 } else { 0 };
        let sums = [lane as i64, members.iter().sum(), members[..=lane].iter().sum(), least - 5, -least];
        let rest = [votes, among_some, members[members.len() - 1 - lane], partner % 2, partner * -(1 << 33)];
        assert_eq!(row[1..], [sums, rest].concat(), "thread {i}");
    }
    Ok(())
}

const CONTENDERS: usize = 1024;

#[kernel]
fn contend(cells: &mut View<i32>, tickets: &mut View<i32>, swapped: &mut View<i32>) {
    let i = global_id() as i32;
    tickets[global_id()] = cells.atomic_add(0, 1);
    cells.atomic_min(1, 5 - i);
    cells.atomic_max(2, i - 5);
    cells.atomic_and(3, !(1 << (i % 8)));
    cells.atomic_or(4, i);
    cells.atomic_xor(5, i + 1);
    swapped[global_id()] = cells.atomic_swap(6, i + 1);
    if cells.atomic_compare_exchange(7, 0, i + 1) == 0 {
        cells.atomic_add(8, 1);
    }
    let mut shared = Shared::<i32>::zeros([1]);
    shared.atomic_add(0, 2);
    barrier();
    cells.atomic_max(9, shared[0]);
}

#[test]
fn atomics_lose_nothing_under_contention() -> Result<()> {
    let (cells, count) = (tensor(&[0, 0, 0, 1023, 0, 0, 0, 0, 0, 0]), CONTENDERS as i32);
    let [tickets, swapped] = [(); 2].map(|()| zeros(&[CONTENDERS], DType::I32));
    contend::launch(Grid::covering(CONTENDERS), &cells, &tickets, &swapped)?;
    let (cells, mut tickets, mut swapped) =
        (cells.to_vec::<i32>()?, tickets.to_vec::<i32>()?, swapped.to_vec::<i32>()?);
    assert_eq!((&cells[..6], &cells[8..]), (&[count, 6 - count, count - 6, 768, 1023, 1024][..], &[1, 512][..]));
    swapped.push(cells[6]);
    tickets.sort();
    swapped.sort();
    assert_eq!((tickets, swapped), ((0..count).collect(), (0..=count).collect()));
    Ok(())
}

#[kernel]
fn add_to_one_cell<T: Number>(cell: &mut View<T>, amount: T) {
    cell.atomic_add(0, amount);
}

#[test]
fn floats_and_wide_integers_add_atomically() -> Result<()> {
    let launch = |cell: &Tensor, amount| add_to_one_cell::launch(Grid::covering(CONTENDERS), cell, amount);
    let (single, double, long) = (tensor(&[1.0_f32]), tensor(&[1.0_f64]), tensor(&[1_i64]));
    launch(&single, Literal::Float(0.5))?;
    assert_eq!(single.to_vec::<f32>()?, [513.0]);
    launch(&long, Literal::Int(-(1 << 30) - 1))?;
    assert_eq!(long.to_vec::<i64>()?, [-(1 << 40) - 1023]);
    let target = device().target();
    if ran_with(target.wide_atomics, "64-bit atomics", launch(&double, Literal::Float(0.5))) {
        assert_eq!(double.to_vec::<f64>()?, [513.0]);
    }
    Ok(())
}
