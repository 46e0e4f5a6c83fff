//! Names kinds of platform. `Cargo.toml` has the same conditions.

fn main() {
    cfg_aliases::cfg_aliases! {
        // wgpu has its Vulkan back end.
        vulkan: { any(windows, target_os = "linux", target_os = "android", target_os = "freebsd") },
        web: { all(target_family = "wasm", target_os = "unknown") },
        coroutines: {
            any(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")), all(windows, target_arch = "x86_64"))
        },
    }
}
