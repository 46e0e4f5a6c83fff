//! Classifies a picture with ResNet-18.
//!
//! ```sh
//! cargo run --release --example resnet model.safetensors picture.jpg [names.txt]
//! ```
//!
//! The weights have torchvision's names, as those of `timm/resnet18.a1_in1k` on huggingface.co do. The names of the
//! classes, one to a line, are optional.

use image::{DynamicImage, ImageDecoder, ImageReader, imageops::FilterType};
use std::{collections::BTreeMap, error::Error, fmt::Display, fs, process::ExitCode};
use tilewright::{prelude::*, safetensors};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: u32 = 224;
/// The picture's shorter side, before its middle is cut out.
const RESIZED_SIDE: u32 = 235;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

struct ResNet(BTreeMap<String, Tensor>);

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

    fn logits(&self, picture: &Tensor) -> Result<Tensor> {
        let mut x = self.convolve_and_normalise(picture, ["conv1", "bn1"], 2)?.relu()?.max_pool2d(3, 2, 1)?;
        for stage in 1..=4 {
            x = self.block(&x, &format!("layer{stage}.0"), if stage == 1 { 1 } else { 2 })?;
            x = self.block(&x, &format!("layer{stage}.1"), 1)?;
        }
        Ok(x.mean(&[2, 3])?.linear(&self.weight("fc", "weight")?, Some(&self.weight("fc", "bias")?))?)
    }
}

fn read_picture(device: &Device, path: &str) -> Result<Tensor> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    // The sizes and the two passes are torchvision's, since the least difference can reorder close classes.
    let shorter = picture.width().min(picture.height()).max(1);
    let [width, height] = [picture.width(), picture.height()].map(|side| side * RESIZED_SIDE / shorter);
    let [left, top] = [width, height].map(|side| ((side as f32 - SIDE as f32) / 2.0).round_ties_even() as u32);
    let narrowed = picture.resize_exact(width, picture.height(), FilterType::CatmullRom);
    let resized = narrowed.resize_exact(width, height, FilterType::CatmullRom);
    let bytes = resized.crop_imm(left, top, SIDE, SIDE).into_rgb8().into_raw();
    let pixels = (Tensor::from_slice(device, &bytes, &[1, SIDE as usize, SIDE as usize, 3])? / 255.0)?;
    let [mean, deviation] = [MEAN, DEVIATION].map(|channels| Tensor::from_slice(device, &channels, &[3]));
    Ok(((pixels - mean?)? / deviation?)?.permute(&[0, 3, 1, 2])?)
}

fn in_file<T>(path: &str, result: std::result::Result<T, impl Display>) -> Result<T> {
    result.map_err(|cause| format!("{path}: {cause}").into())
}

fn classify(arguments: &[String]) -> Result<()> {
    let ([model, picture] | [model, picture, _]) = arguments else {
        return Err("usage: resnet MODEL.safetensors PICTURE [NAMES]".into());
    };
    let names = arguments.get(2).map(|path| in_file(path, fs::read_to_string(path))).transpose()?.unwrap_or_default();
    let device = Device::new()?;
    let network = ResNet(safetensors::load(&device, model)?);
    let picture = in_file(picture, read_picture(&device, picture))?;

    let logits = in_file(model, network.logits(&picture))?;
    let (probabilities, classes) = logits.softmax(-1)?.topk(5)?;
    for (probability, class) in probabilities.to_vec::<f32>()?.into_iter().zip(classes.to_vec::<i64>()?) {
        let name = names.lines().nth(class as usize).unwrap_or_default();
        println!("{class:4} {:5.1}% {name}", 100.0 * probability);
    }
    Ok(())
}

fn main() -> ExitCode {
    let outcome = classify(&std::env::args().skip(1).collect::<Vec<_>>());
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
