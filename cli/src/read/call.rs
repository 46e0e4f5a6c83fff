//! The grammar of a recorded call: `((T([2, 3], f16, stride=(1, 2)), 1), {'dtype': f32})`.

use super::format;
use super::scanner::{Parsed, Scanner};
use crate::case::{Argument, Case, InputSpec, dtype_named};
use regex::Regex;
use std::sync::LazyLock;
use tilewright::Literal;
use tilewright::ops::{Layout, MemoryFormat};

pub fn parse(text: &str) -> Parsed<Case> {
    Scanner::whole(text, |s| {
        s.expect("(")?;
        let args = sequence(s)?;
        s.expect(",")?;
        s.expect("{")?;
        let kwargs = s.list("}", keyword)?;
        s.eat(",");
        s.expect(")")?;
        Ok(Case { args, kwargs, text: text.trim().into(), ..Case::default() })
    })
}

fn keyword(s: &mut Scanner) -> Parsed<(String, Argument)> {
    let name = string(s)?;
    s.expect(":")?;
    Ok((name.into(), argument(s)?))
}

fn argument(s: &mut Scanner) -> Parsed<Argument> {
    if let Some(number) = complex(s) {
        return Ok(Argument::Number(number));
    }
    if s.rest().starts_with(['[', '(']) {
        return sequence(s).map(Argument::List);
    }
    if s.rest().starts_with(['\'', '"']) {
        // The data set has some dtypes in quotes.
        return string(s).map(|text| dtype_named(text).map_or_else(|| Argument::mode(text), Argument::mode));
    }
    if s.eat("-") {
        let word = s.word("a number")?;
        return number(&format!("-{word}")).map(Argument::Number).ok_or_else(|| s.unknown(word));
    }
    match s.word("an argument")? {
        "T" => tensor(s).map(|spec| Argument::Tensor(spec.into())),
        "torch.Size" => size(s).map(Argument::List),
        "torch.device" | "device" => device(s),
        word => constant(word).ok_or_else(|| s.unknown(word)),
    }
}

/// A list or a tuple.
fn sequence(s: &mut Scanner) -> Parsed<Vec<Argument>> {
    if s.eat("[") {
        return s.list("]", argument);
    }
    s.expect("(")?;
    s.list(")", argument)
}

/// What follows `torch.Size`.
fn size(s: &mut Scanner) -> Parsed<Vec<Argument>> {
    s.expect("(")?;
    let sizes = sequence(s)?;
    s.expect(")").map(|()| sizes)
}

/// What follows `device`, as in `('cuda', 0)` or `(type='cuda', index=0)`. Every case runs on the program's own.
fn device(s: &mut Scanner) -> Parsed<Argument> {
    s.expect("(")?;
    let part = |s: &mut Scanner| {
        if s.eat("type") || s.eat("index") {
            s.expect("=")?;
        }
        argument(s)
    };
    s.list(")", part).map(Argument::List)
}

/// Python's `2j` or `(1-2j)`, if that comes next.
fn complex(s: &mut Scanner) -> Option<Literal> {
    static COMPLEX: LazyLock<Regex> = LazyLock::new(|| {
        let part = r"(?:[0-9.]+(?:e[+-]?[0-9]+)?|inf|nan)";
        format::pattern(&format!(r"^(?:(-?{part})j|\((-?{part})([+-]{part})j\))"))
    });
    // The pattern is slow beside the rest of the grammar, and few arguments are complex.
    s.rest().bytes().take_while(|byte| !b",)]}".contains(byte)).take(64).find(|&byte| byte == b'j')?;
    let found = COMPLEX.captures(s.rest())?;
    let real = found.get(2).map_or(Ok(0.0), |real| real.as_str().parse()).ok()?;
    let imaginary = found.get(1).or(found.get(3))?.as_str().parse().ok()?;
    s.take(found[0].len());
    Some(Literal::Complex(real, imaginary))
}

fn string<'a>(s: &mut Scanner<'a>) -> Parsed<&'a str> {
    let quote = ["'", "\""].into_iter().find(|quote| s.rest().starts_with(quote));
    let quote = quote.ok_or_else(|| s.expected("a quoted string"))?;
    let len = s.rest()[1..].find(quote).ok_or("the row is cut off inside a string")?;
    Ok(&s.take(len + 2)[1..=len])
}

fn number(word: &str) -> Option<Literal> {
    if word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        word.parse().ok().map(Literal::Int)
    } else {
        word.parse().ok().map(Literal::Float)
    }
}

fn constant(word: &str) -> Option<Argument> {
    Some(match word {
        "None" => Argument::None,
        "True" => Argument::Number(true.into()),
        "False" => Argument::Number(false.into()),
        "torch.strided" => Argument::mode(Layout::Strided),
        "torch.sparse_coo" => Argument::mode(Layout::SparseCoo),
        "torch.contiguous_format" => Argument::mode(MemoryFormat::Contiguous),
        "torch.preserve_format" => Argument::mode(MemoryFormat::Preserve),
        "torch.channels_last" => Argument::mode(MemoryFormat::ChannelsLast),
        "torch.channels_last_3d" => Argument::mode(MemoryFormat::ChannelsLast3d),
        _ => return dtype_named(word).map(Argument::mode).or_else(|| number(word).map(Argument::Number)),
    })
}

/// What follows `T`. The strides may be `None`, and need not be named.
fn tensor(s: &mut Scanner) -> Parsed<InputSpec> {
    s.expect("(")?;
    let sizes = counts(s)?;
    s.expect(",")?;
    let word = if s.rest().starts_with(['\'', '"']) { string(s)? } else { s.word("a dtype")? };
    let dtype = dtype_named(word).ok_or_else(|| s.unknown(word) + " as a dtype")?;
    let mut strides = None;
    if s.eat(",") {
        if s.eat("stride") {
            s.expect("=")?;
        }
        if !s.eat("None") {
            strides = Some(counts(s)?);
        }
    }
    s.expect(")")?;
    InputSpec::new(dtype, &sizes, strides.as_deref())
}

fn counts(s: &mut Scanner) -> Parsed<Vec<usize>> {
    let items = if s.eat("torch.Size") { size(s)? } else { sequence(s)? };
    let counts: Option<_> = items.iter().map(Argument::count).collect();
    counts.ok_or_else(|| "a tensor's sizes and strides must be whole numbers from 0 up".into())
}
