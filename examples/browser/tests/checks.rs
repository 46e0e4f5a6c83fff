//! What the page does not show of the runtime in a browser. `test_page.py` calls each function.

use tilewright::ops::{self, graph::Graph, graph::InputKind};
use tilewright::{Backend, ErrorKind, export::Export, prelude::*};
use wasm_bindgen::prelude::*;

#[path = "../../../tests/suite/awaiting/cases.rs"]
mod awaiting;
#[path = "../../../tests/downstream/src/refusals.rs"]
mod refusals;

type Result<T = ()> = std::result::Result<T, JsError>;

async fn open() -> Result<Device> {
    console_error_panic_hook::set_once();
    let device = Device::new_async().await?;
    assert!(device.as_wgpu().is_some());
    Ok(device)
}

#[wasm_bindgen]
pub async fn refusals_are_errors() -> Result {
    let out = refusals::refuse_many_and_then_launch(&open().await?)?;
    assert_eq!(out.to_vec_async::<u32>().await?, [7]);
    Ok(())
}

#[wasm_bindgen]
pub async fn reads_and_waits_can_be_awaited() -> Result {
    Ok(awaiting::all(&open().await?).await?)
}

#[wasm_bindgen]
pub async fn blocking_calls_name_their_async_forms() -> Result {
    let device = open().await?;
    let x = Tensor::arange(&device, 0, 3)?;
    let errors =
        [Device::new().err(), x.to_vec::<i32>().err(), device.synchronize().err(), device.marker()?.wait().err()];
    for (error, form) in errors.into_iter().zip(["new_async", "to_vec_async", "synchronize_async", "wait_async"]) {
        let error = error.expect(form);
        assert!(error.kind() == ErrorKind::Unsupported && error.reason().contains(form), "{error}");
    }
    // The interpreter has nothing to wait for.
    let on_cpu = Tensor::arange(&Device::open(Backend::Cpu, false)?, 0, 3)?;
    assert_eq!((on_cpu.to_vec::<i32>()?, x.to_vec_async().await?), (vec![0, 1, 2], vec![0, 1, 2]));
    Ok(())
}

#[wasm_bindgen]
pub async fn too_many_unread_faults_are_refused_until_a_wait() -> Result {
    let device = open().await?;
    let (x, indices) = (Tensor::arange(&device, 5, 9)?, Tensor::from_slice(&device, &[2_i64], &[1])?);
    let error = (0..1025).find_map(|_| x.index_select(0, &indices).err()).expect("there are 1,024 records");
    assert!(error.reason().contains("synchronize_async"), "{error}");
    device.synchronize_async().await?;
    assert_eq!(x.index_select(0, &indices)?.item_async::<i32>().await?, 7);
    Ok(())
}

#[wasm_bindgen]
pub async fn a_graph_is_fused() -> Result {
    let (device, mut graph) = (open().await?, Graph::new());
    let x = graph.input("x", InputKind::Tensor(None));
    let shifted = graph.call("aten.sub.Tensor", [x.into(), 2.0.into()])?;
    let positive = graph.call("aten.relu", [shifted.into()])?;
    let total = graph.call("aten.sum", [positive.into()])?;
    graph.output(total)?;
    let outputs = graph.compile(&device).run(&[Tensor::from_slice(&device, &[1.0_f32, 3.0, 6.0], &[3])?.into()])?;
    let [ops::Value::Tensor(total)] = &outputs[..] else { panic!("{outputs:?}") };
    assert_eq!((total.item_async::<f32>().await?, device.launch_count()), (5.0, 1));
    Ok(())
}

#[wasm_bindgen]
pub async fn work_that_webgpu_refuses_gives_no_values() -> Result {
    let device = open().await?;
    let x = Tensor::arange(&device, 0, 4)?;
    x.to_wgpu()?.destroy();
    assert_eq!(x.to_vec_async::<i32>().await.unwrap_err().kind(), ErrorKind::Device);
    Ok(())
}

/// `usize` has 32 bits here, and each of these has more operations than that holds. An export plans them and runs none.
#[wasm_bindgen]
pub async fn large_work_is_planned_with_no_overflow() -> Result {
    type Work = fn(&Tensor, &Tensor) -> tilewright::Result<Tensor>;
    let cases: [(&[usize], &[usize], Work); 7] = [
        (&[4096, 4096], &[4096, 4096], |a, b| a.matmul(b)),
        (&[64, 512, 512], &[64, 512, 512], |a, b| a.matmul(b)),
        (&[256, 100_000], &[256, 100_000], |a, b| a.linear(b, None)),
        (&[32, 256, 56, 56], &[256, 256, 3, 3], |x, w| x.conv2d(w, None, 1, 1)),
        (&[8, 16, 8192, 16], &[8, 16, 8192, 16], |q, k| q.attention(k, k, None, true)),
        (&[16, 64, 128, 128], &[1], |x, _| x.max_pool2d(31, 1, 15)),
        (&[64, 500_000], &[500_000], |x, w| (x.softmax(-1)? * w)?.topk(100)?.0.sum_all()),
    ];
    console_error_panic_hook::set_once();
    for (a, b, work) in cases {
        let inputs = [("a", TensorSpec::new(DType::F32, a)), ("b", TensorSpec::new(DType::F32, b))];
        Export::record("", &inputs, |_, inputs| Ok(vec![("y".into(), work(&inputs[0], &inputs[1])?)]))?;
    }
    Ok(())
}
