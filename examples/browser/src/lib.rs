//! The page's half in Rust: a kernel of its own, and ResNet-18. `www/page.js` calls it, and `serve.rs` builds it.
#![cfg(target_family = "wasm")]

#[cfg(feature = "checks")]
#[path = "../tests/checks.rs"]
mod checks;
#[path = "../../resnet/network.rs"]
mod network;

use image::{DynamicImage, RgbImage, RgbaImage};
use network::{ResNet, SIDE, STAGES};
use tilewright::{Backend, prelude::*, safetensors};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::js_sys::Function;

type Result<T> = std::result::Result<T, JsError>;

/// Sobel's filter: how steeply the brightness changes at each pixel.
#[kernel(workgroup_size = 64)]
fn sobel(picture: &View<u8, 3>, out: &mut View<u8, 2>) {
    let (row, column) = (global_id() / out.size(1), global_id() % out.size(1));
    // A read past an edge gives zero.
    let brightness = |down: usize, across: usize| {
        let [y, x] = [row + down - 1, column + across - 1];
        picture[[y, x, 0]] as i32 + 2 * picture[[y, x, 1]] as i32 + picture[[y, x, 2]] as i32
    };
    let (mut horizontal, mut vertical) = (0, 0);
    #[unroll]
    for at in 0..3 {
        let weight = if at == 1 { 2 } else { 1 };
        horizontal += weight * (brightness(at, 2) - brightness(at, 0));
        vertical += weight * (brightness(2, at) - brightness(0, at));
    }
    out[[row, column]] = ((horizontal.abs() + vertical.abs()) / 8).min(255) as u8;
}

#[wasm_bindgen]
pub struct Gpu(Device);

#[wasm_bindgen]
impl Gpu {
    pub async fn open() -> Result<Gpu> {
        console_error_panic_hook::set_once();
        Ok(Self(Device::open_async(Backend::Gpu, false).await?))
    }

    /// A byte for each pixel.
    pub async fn edges(&self, picture: &Picture) -> Result<Vec<u8>> {
        let side = SIDE as usize;
        let pixels = Tensor::from_slice(&self.0, picture.0.as_raw(), &[side, side, 3])?;
        let out = Tensor::empty(&self.0, &[side, side], DType::U8)?;
        sobel::launch(Grid::covering(out.len()), &pixels, &out)?;
        Ok(out.to_vec_async().await?)
    }

    /// `weights` is a safetensors file.
    pub async fn load(&self, weights: &[u8]) -> Result<Classifier> {
        let network = ResNet(safetensors::from_bytes(&self.0, weights)?);
        self.0.synchronize_async().await?;
        Ok(Classifier { device: self.0.clone(), network })
    }
}

/// What the network sees of a picture.
#[wasm_bindgen]
pub struct Picture(RgbImage);

#[wasm_bindgen]
impl Picture {
    #[wasm_bindgen(constructor)]
    pub fn new(rgba: Vec<u8>, width: u32, height: u32) -> Result<Picture> {
        let whole = RgbaImage::from_raw(width, height, rgba).ok_or_else(|| JsError::new("pixels are missing"))?;
        network::crop(&whole.into()).map(Self).map_err(thrown)
    }

    pub fn rgba(&self) -> Vec<u8> {
        DynamicImage::from(self.0.clone()).into_rgba8().into_raw()
    }
}

#[wasm_bindgen]
pub struct Classifier {
    device: Device,
    network: ResNet,
}

#[wasm_bindgen(getter_with_clone)]
pub struct TopFive {
    pub classes: Vec<i32>,
    pub probabilities: Vec<f32>,
    pub launches: u32,
}

#[wasm_bindgen]
impl Classifier {
    /// With `progress`, it waits for each stage, and passes on the share that is done.
    pub async fn classify(&self, picture: &Picture, progress: Option<Function>) -> Result<TopFive> {
        let before = self.device.launch_count();
        let mut x = network::normalise(&self.device, &picture.0).map_err(thrown)?;
        for stage in 0..STAGES {
            x = self.network.stage(stage, &x).map_err(thrown)?;
            if let Some(progress) = &progress {
                self.device.synchronize_async().await?;
                _ = progress.call1(&JsValue::NULL, &((stage + 1) as f64 / STAGES as f64).into());
            }
        }
        let (probabilities, classes) = x.softmax(-1)?.topk(5)?;
        Ok(TopFive {
            classes: classes.to(DType::I32)?.to_vec_async().await?,
            probabilities: probabilities.to_vec_async().await?,
            launches: (self.device.launch_count() - before) as u32,
        })
    }
}

fn thrown(error: Box<dyn std::error::Error>) -> JsError {
    JsError::new(&error.to_string())
}
