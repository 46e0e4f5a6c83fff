//! Classifies a picture with ResNet-18.
//!
//! ```sh
//! cargo run --release --example resnet model.safetensors picture.jpg [names.txt]
//! ```
//!
//! The weights have torchvision's names, as those of `timm/resnet18.a1_in1k` on huggingface.co do. The names of the
//! classes, one to a line, are optional.

#[path = "resnet/network.rs"]
mod network;

use image::{DynamicImage, ImageDecoder, ImageReader};
use network::{ResNet, Result, STAGES};
use std::{fmt::Display, fs, process::ExitCode};
use tilewright::{prelude::*, safetensors};

fn read_picture(device: &Device, path: &str) -> Result<Tensor> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    network::normalise(device, &network::crop(&picture)?)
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

    let logits = in_file(model, (0..STAGES).try_fold(picture, |x, stage| network.stage(stage, &x)))?;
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
