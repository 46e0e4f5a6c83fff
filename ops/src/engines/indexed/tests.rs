use super::{Selection, gather::gather_elements};
use crate::{engines::copy::contiguous_as, index_add_, index_put_with_, scatter_};
use tilewright_runtime::{Backend, DType, Device, ErrorKind, Result, Tensor};

fn checker() -> Result<Device> {
    Device::open(Backend::Check, false)
}

#[test]
fn rows_move_sixteen_bytes_at_a_time() -> Result<()> {
    let device = checker()?;
    let [table, out] = [[9, 24], [5, 24]].map(|sizes| Tensor::empty(&device, &sizes, DType::F16));
    let (table, index) = (table?, Tensor::empty(&device, &[5], DType::I64)?);
    let merged = Selection::along(&table, 0, &index)?.merge(&table, &out?)?;
    let [table, index, out] = [&merged.table, &merged.indices[0], &merged.dense].map(Tensor::spec);
    let source = gather_elements::wgsl(device.target(), &table, &[&index], &out, merged.walk, 8)?;
    for name in ["table", "out"] {
        assert!(source.contains(&format!("{name}: array<vec4")), "{source}");
        assert_eq!(source.matches(&format!("{name}[")).count(), 1, "{source}");
    }
    Ok(())
}

/// The dtypes, the widths and the second index between them reach each kernel that writes.
#[test]
fn an_index_out_of_range_is_a_fault_and_writes_nothing() -> Result<()> {
    let device = checker()?;
    for (dtype, width) in [(DType::F32, 16), (DType::F16, 3), (DType::Complex64, 2)] {
        for (stray, accumulate, axes) in [(4, false, 1), (-5, true, 1), (1 << 32, true, 2), (i64::MIN, false, 2)] {
            let storage = Tensor::zeros(&device, &[12, 2, width], dtype)?;
            let indices = [[stray, stray], [0, 1]].map(|index| Tensor::from_slice(&device, &index, &[2]).ok());
            let values = contiguous_as(&Tensor::from_slice(&device, &[1, 2], &[2, 1])?, dtype)?;
            index_put_with_(
                &storage.narrow(0, 4, 4)?,
                &indices[..axes],
                &values.view(&[2, 1, 1][..4 - axes])?,
                accumulate,
            )?;
            let fault = device.synchronize().expect_err("the index is out of range");
            assert_eq!(fault.kind(), ErrorKind::Fault);
            assert_eq!(fault.reason(), format!("an index is out of range: {stray} for a size of 4"));
            storage.forget_faults();
            assert!(contiguous_as(&storage, DType::F32)?.to_vec::<f32>()?.iter().all(|&value| value == 0.0));
        }
    }
    Ok(())
}

#[test]
fn operands_that_overlap_the_table_are_read_first() -> Result<()> {
    let x = Tensor::from_slice(&checker()?, &[1_i64, 2, 3, 0], &[4])?;
    assert_eq!(scatter_(&x, 0, &x, &x)?.to_vec::<i64>()?, [0, 1, 2, 3]);
    assert_eq!(index_add_(&x, 0, &x.narrow(0, 0, 3)?, &x.narrow(0, 1, 3)?)?.to_vec::<i64>()?, [1, 3, 5, 3]);
    Ok(())
}
