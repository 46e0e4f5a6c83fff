//! Builds the page, and serves it to this machine alone.

use std::{error::Error, fs::File, path::Path, path::PathBuf, process::Command, process::ExitCode};
use tiny_http::{Header, Response, ResponseBox, Server};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: cargo run --release -p browser -- [--port 8080] [--weights FILE] [--labels FILE]
  --port     0 takes any that is free
  --weights  model.safetensors of timm/resnet18.a1_in1k
  --labels   config.json of microsoft/resnet-50, which names the classes
The browser fetches from the Hugging Face hub each file that is not given.";
const WEIGHTS: &str = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors";
const LABELS: &str = "https://huggingface.co/microsoft/resnet-50/resolve/main/config.json";
const TARGET: &str = "wasm32-unknown-unknown";
const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

struct Site {
    built: PathBuf,
    weights: Option<PathBuf>,
    labels: Option<PathBuf>,
}

/// Builds the page with this program's own profile and features. Returns the folder of its module.
fn build() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let target_folder = program.ancestors().nth(2).ok_or("this program must be started by `cargo run`")?;
    let (profile, folder) = if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--lib", "--target", TARGET, "--profile", profile, "--target-dir"]).arg(target_folder);
    if !cargo.args(cfg!(feature = "checks").then_some("--features=checks")).current_dir(PACKAGE).status()?.success() {
        return Err(format!("the page did not build. Has `rustup target add {TARGET}` been run?").into());
    }
    let folder = target_folder.join(TARGET).join(folder);
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(folder.join("page.wasm")).out_name("module").web(true)?.omit_default_module_path(false);
    bindgen.generate(folder.join("www"))?;
    Ok(folder.join("www"))
}

impl Site {
    fn answer(&self, url: &str) -> ResponseBox {
        let own = |name| Path::new(PACKAGE).join("www").join(name);
        let given = |path: &Option<PathBuf>, kind, hub| match path {
            Some(path) => file(path, kind),
            None => Response::empty(307).with_header(header("Location", hub)).boxed(),
        };
        match url {
            "/" => file(&own("index.html"), "text/html; charset=utf-8"),
            "/page.css" => file(&own("page.css"), "text/css"),
            "/page.js" => file(&own("page.js"), "text/javascript"),
            "/module.js" => file(&self.built.join("module.js"), "text/javascript"),
            "/module_bg.wasm" => file(&self.built.join("module_bg.wasm"), "application/wasm"),
            "/weights.safetensors" => given(&self.weights, "application/octet-stream", WEIGHTS),
            "/labels.json" => given(&self.labels, "application/json", LABELS),
            _ => Response::empty(404).boxed(),
        }
    }
}

fn file(path: &Path, kind: &str) -> ResponseBox {
    let Ok(file) = File::open(path) else { return Response::empty(404).boxed() };
    // Chunks would hide the length, which the page's progress needs.
    Response::from_file(file).with_chunked_threshold(usize::MAX).with_header(header("Content-Type", kind)).boxed()
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("our headers are ASCII")
}

fn serve() -> Result<()> {
    let mut arguments = pico_args::Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        println!("{USAGE}");
        return Ok(());
    }
    let port: u16 = arguments.opt_value_from_str("--port")?.unwrap_or(8080);
    let weights: Option<PathBuf> = arguments.opt_value_from_str("--weights")?;
    let labels: Option<PathBuf> = arguments.opt_value_from_str("--labels")?;
    if let Some(unknown) = arguments.finish().first() {
        return Err(format!("{} is no option\n{USAGE}", unknown.display()).into());
    }
    if let Some(missing) = weights.iter().chain(&labels).find(|path| !path.is_file()) {
        return Err(format!("{} is no file", missing.display()).into());
    }
    let server = Server::http(("127.0.0.1", port)).map_err(|cause| format!("cannot serve on port {port}: {cause}"))?;
    let site = Site { built: build()?, weights, labels };
    println!("Open http://{}/", server.server_addr());
    for request in server.incoming_requests() {
        let response = site.answer(request.url());
        // A browser may leave in the middle of a file.
        std::thread::spawn(|| request.respond(response));
    }
    Ok(())
}

fn main() -> ExitCode {
    serve().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
