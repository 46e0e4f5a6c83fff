//! Runs the tutorials, which check their own results, and keeps the code in the manual equal to theirs.

#[path = "../../examples/convolution.rs"]
mod convolution;
#[path = "../../examples/depthwise.rs"]
mod depthwise;
#[expect(dead_code, reason = "its `main` reads the command line")]
#[path = "../../examples/flash_attention.rs"]
mod flash_attention;
#[path = "../../examples/gated_mlp.rs"]
mod gated_mlp;
#[path = "../../examples/layer_norm.rs"]
mod layer_norm;
#[expect(dead_code, reason = "its `main` reads the command line")]
#[path = "../../examples/matmul.rs"]
mod matmul;
#[path = "../../examples/quantised.rs"]
mod quantised;
#[path = "../../examples/softmax.rs"]
mod softmax;

use crate::support::{assert_up_to_date, device, h100, read};
use tilewright::{Result, tile::Tiling};

#[test]
fn softmax_is_right() -> Result<()> {
    softmax::main()
}

#[test]
fn matmul_is_right() -> Result<()> {
    matmul::checked_product(device(), [35, 40, 50]).map(drop)
}

#[test]
fn convolution_is_right() -> Result<()> {
    convolution::main()
}

#[test]
fn depthwise_is_right() -> Result<()> {
    depthwise::main()
}

#[test]
fn flash_attention_is_right() -> Result<()> {
    flash_attention::checked_attention(device(), [4, 37, 32], 2).map(drop)
}

#[test]
fn flash_attention_is_right_in_the_48_kib_of_an_h100_at_depths_of_64_and_128() -> Result<()> {
    for depth in [64, 128] {
        _ = flash_attention::checked_attention(&h100(), [2, 150, depth], 1)?;
    }
    Ok(())
}

#[test]
fn layer_norm_is_right() -> Result<()> {
    layer_norm::main()
}

#[test]
fn gated_mlp_is_right() -> Result<()> {
    gated_mlp::main()?;
    gated_mlp::run(&h100(), Tiling::new(64, 32, 32))
}

#[test]
fn quantised_is_right() -> Result<()> {
    quantised::main()
}

/// The lines of a file from its first doc comment on an item to the end of its first function.
fn kernel_of(path: &str) -> String {
    let source = read(path);
    let lines = source.lines().skip_while(|line| !line.starts_with("///")).take_while(|&line| line != "}");
    lines.chain(["}"]).flat_map(|line| [line, "\n"]).collect()
}

/// Each block of code on the page comes after a comment that names its file.
#[test]
fn the_page_is_up_to_date() {
    let old = read("docs/tutorials.md");
    let mut sections = old.split("<!-- from ");
    let mut page = sections.next().unwrap().to_string();
    for section in sections {
        let (path, rest) = section.split_once(" -->\n```rust\n").expect("a block of code follows the comment");
        let (_, prose) = rest.split_once("```\n").expect("the block ends");
        page += &format!("<!-- from {path} -->\n```rust\n{}```\n{prose}", kernel_of(path));
    }
    assert_up_to_date("docs/tutorials.md", &page, "TILEWRIGHT_UPDATE=1 cargo test --test suite tutorials");
}

/// Each block of code that comes after a comment with a file's name is that whole file.
#[test]
fn the_page_for_authors_is_up_to_date() {
    let old = read("docs/authors.md");
    let mut sections = old.split("<!-- whole ");
    let mut page = sections.next().unwrap().to_string();
    for section in sections {
        let (path, rest) = section.split_once(" -->\n```").expect("a block of code follows the comment");
        let (language, rest) = rest.split_once('\n').expect("the block has lines");
        let (_, prose) = rest.split_once("```\n").expect("the block ends");
        page += &format!("<!-- whole {path} -->\n```{language}\n{}```\n{prose}", read(path));
    }
    assert_up_to_date("docs/authors.md", &page, "TILEWRIGHT_UPDATE=1 cargo test --test suite tutorials");
}
