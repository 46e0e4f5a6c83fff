//! ResNet-18, and what it wants of a picture. `resnet.rs` and the page in `browser/` share this.

use image::{DynamicImage, RgbImage, imageops::FilterType};
use std::{collections::BTreeMap, error::Error};
use tilewright::prelude::*;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The first convolution, four pairs of blocks, and the classifier.
pub const STAGES: usize = 6;
pub const SIDE: u32 = 224;
/// The picture's shorter side, before its middle is cut out.
const RESIZED_SIDE: u32 = 235;
/// The most that one side may be times the other.
const LONGEST_SHAPE: u32 = 100;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

pub struct ResNet(pub BTreeMap<String, Tensor>);

impl ResNet {
    fn weight(&self, layer: &str, name: &str) -> Result<Tensor> {
        let name = format!("{layer}.{name}");
        Ok(self.0.get(&name).ok_or_else(|| format!("there is no tensor `{name}`"))?.to(DType::F32)?)
    }

    fn convolve_and_normalise(&self, x: &Tensor, [conv, norm]: [&str; 2], stride: usize) -> Result<Tensor> {
        let filters = self.weight(conv, "weight")?;
        let x = x.conv2d(&filters, None, stride, filters.sizes().last().map_or(0, |taps| taps / 2))?;
        let [scale, bias, mean, variance] =
            ["weight", "bias", "running_mean", "running_var"].map(|name| self.weight(norm, name));
        Ok(x.batch_norm(&mean?, &variance?, Some(&scale?), Some(&bias?), 1e-5)?)
    }

    fn block(&self, x: &Tensor, block: &str, stride: usize) -> Result<Tensor> {
        let layer = |x: &Tensor, [conv, norm]: [&str; 2], stride| {
            self.convolve_and_normalise(x, [&format!("{block}.{conv}"), &format!("{block}.{norm}")], stride)
        };
        let y = layer(&layer(x, ["conv1", "bn1"], stride)?.relu()?, ["conv2", "bn2"], 1)?;
        let shortcut = if stride == 1 { x.clone() } else { layer(x, ["downsample.0", "downsample.1"], stride)? };
        Ok((y + shortcut)?.relu()?)
    }

    /// The first stage takes a [`normalise`]d picture, and the last gives logits.
    pub fn stage(&self, stage: usize, x: &Tensor) -> Result<Tensor> {
        match stage {
            0 => Ok(self.convolve_and_normalise(x, ["conv1", "bn1"], 2)?.relu()?.max_pool2d(3, 2, 1)?),
            1..=4 => {
                let x = self.block(x, &format!("layer{stage}.0"), if stage == 1 { 1 } else { 2 })?;
                self.block(&x, &format!("layer{stage}.1"), 1)
            }
            _ => Ok(x.mean(&[2, 3])?.linear(&self.weight("fc", "weight")?, Some(&self.weight("fc", "bias")?))?),
        }
    }
}

/// The middle of a picture, at the network's size.
pub fn crop(picture: &DynamicImage) -> Result<RgbImage> {
    let sides = [picture.width(), picture.height()];
    let shorter = sides[0].min(sides[1]);
    if shorter == 0 || sides[0].max(sides[1]) / shorter > LONGEST_SHAPE {
        return Err(format!("a picture of {} by {} pixels is too narrow", sides[0], sides[1]).into());
    }
    // The sizes and the two passes are torchvision's, since the least difference can reorder close classes.
    let [width, height] = sides.map(|side| side * RESIZED_SIDE / shorter);
    let [left, top] = [width, height].map(|side| ((side as f32 - SIDE as f32) / 2.0).round_ties_even() as u32);
    let narrowed = picture.resize_exact(width, picture.height(), FilterType::CatmullRom);
    let resized = narrowed.resize_exact(width, height, FilterType::CatmullRom);
    Ok(resized.crop_imm(left, top, SIDE, SIDE).into_rgb8())
}

pub fn normalise(device: &Device, crop: &RgbImage) -> Result<Tensor> {
    let pixels = (Tensor::from_slice(device, crop.as_raw(), &[1, SIDE as usize, SIDE as usize, 3])? / 255.0)?;
    let [mean, deviation] = [MEAN, DEVIATION].map(|channels| Tensor::from_slice(device, &channels, &[3]));
    Ok(((pixels - mean?)? / deviation?)?.permute(&[0, 3, 1, 2])?)
}
