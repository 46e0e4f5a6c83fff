//! The program `tilewright`. A run goes from `read` through `select`, `inputs` and `measure` to `report`.

mod about;
mod case;
mod check;
mod emit;
mod inputs;
mod limits;
mod measure;
mod read;
mod report;
mod run;
mod select;
mod timing;
mod work;

use clap::Parser;
use std::io;
use std::process::ExitCode;

/// Runs and times workload files on the GPU.
#[derive(Parser)]
#[command(name = "tilewright", version, after_help = AFTER_HELP)]
enum Command {
    /// Run and time every case of some workload files
    Run(run::Options),
    /// Write one call or graph as WGSL and a manifest, for plain WebGPU
    Emit(emit::Options),
    /// List the operators
    Ops,
    /// List the adapters, what each can do, and what is off and why
    Devices,
}

const AFTER_HELP: &str =
    "TILEWRIGHT_DEVICE=auto|gpu|cpu|check picks the device, and TILEWRIGHT_ADAPTER one of several GPUs.
Exit status: 0 if every case ran, 1 if one failed, 2 for a bad command, file or row,
141 if the output was closed before the last case ran.";

#[derive(Clone, Copy)]
enum Status {
    AllRan = 0,
    SomeFailed = 1,
    BadInput = 2,
    /// What a shell shows for a program that SIGPIPE ended.
    Abandoned = 141,
}

/// What ends the program early.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{file}: {cause}")]
    File { file: String, cause: String },
    #[error("{0}")]
    NothingSelected(String),
    #[error("cannot read the arguments: {0}")]
    Arguments(String),
    #[error(transparent)]
    Device(#[from] tilewright::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Emit(options) => emit::emit(&options),
        Command::Ops => about::operators(),
        Command::Devices => about::devices(),
    };
    let status = match result {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants of a listing. A run sees to its own status.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Status::AllRan,
        Err(failure) => {
            report::note(&format!("error: {}", report::plain(&failure.to_string())));
            match failure {
                Failure::File { .. } | Failure::NothingSelected(_) | Failure::Arguments(_) => Status::BadInput,
                Failure::Device(_) | Failure::Output(_) => Status::SomeFailed,
            }
        }
    };
    ExitCode::from(status as u8)
}
