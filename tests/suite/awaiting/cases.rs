//! The `async` forms of reads and waits. The page's checks run these in a browser too.

use std::{future::poll_fn, pin::pin, task::Poll};
use tilewright::{ErrorKind, Result, prelude::*};

#[kernel(workgroup_size = 64)]
fn increment(x: &mut View<u32>) {
    if global_id() < x.size(0) {
        if x[global_id()] == 13 {
            raise("unlucky");
        }
        x[global_id()] += 1;
    }
}

fn incremented(device: &Device, values: &[u32]) -> Result<Tensor> {
    let x = Tensor::from_slice(device, values, &[values.len()])?;
    increment::launch(Grid::covering(x.len()), &x).map(|()| x)
}

pub async fn all(device: &Device) -> Result<()> {
    views_of_every_size_are_read(device).await?;
    a_read_gives_the_values_of_its_first_poll(device).await?;
    faults_arrive(device).await?;
    let _work = incremented(device, &[1])?;
    let marker = device.marker()?;
    marker.wait_async().await?;
    assert!(marker.is_reached()?);
    Ok(())
}

async fn views_of_every_size_are_read(device: &Device) -> Result<()> {
    let bytes = Vec::from_iter(0..251_u8).repeat(36_000);
    for len in [1, 2, (64 << 10) + 2, bytes.len()] {
        let tail = Tensor::from_slice(device, &bytes[..len], &[len])?.narrow(0, 1, len - 1)?;
        let mut span = vec![0; len - 1];
        tail.read_span_async(&mut span).await?;
        assert!(span == bytes[1..len], "{len}");
    }
    let x = incremented(device, &[0, 1, 2, 3, 4, 5])?.view(&[2, 3])?;
    assert_eq!(x.t()?.to_vec_async::<u32>().await?, [1, 4, 2, 5, 3, 6]);
    assert_eq!(x.select(0, 1)?.select(0, 1)?.item_async::<u32>().await?, 5);
    assert_eq!(x.to_vec_async::<f32>().await.unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

async fn a_read_gives_the_values_of_its_first_poll(device: &Device) -> Result<()> {
    let x = incremented(device, &[1, 2])?;
    let mut early = pin!(x.to_vec_async::<u32>());
    let first = poll_fn(|context| Poll::Ready(early.as_mut().poll(context))).await;
    // This one is given up half way.
    poll_fn(|context| Poll::Ready(_ = pin!(x.to_vec_async::<u32>()).poll(context))).await;
    increment::launch(Grid::covering(2), &x)?;
    assert_eq!(x.to_vec_async::<u32>().await?, [3, 4]);
    assert_eq!(if let Poll::Ready(values) = first { values? } else { early.await? }, [2, 3]);
    Ok(())
}

async fn faults_arrive(device: &Device) -> Result<()> {
    let spoiled = incremented(device, &[12, 13])?;
    let heard = [device.synchronize_async().await.err(), spoiled.to_vec_async::<u32>().await.err()];
    for error in heard.map(|error| error.expect("13 is a fault")) {
        assert!(error.kind() == ErrorKind::Fault && error.reason().contains("unlucky"), "{error}");
    }
    assert_eq!(incremented(device, &[12])?.item_async::<u32>().await?, 13);
    Ok(())
}
