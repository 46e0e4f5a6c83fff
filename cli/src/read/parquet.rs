//! Parquet. Only the columns in use are unpacked, a page at a time. A row's line is its number, from 1.

use super::columns::Columns;
use super::record::{self, Sink};
use super::scanner::Parsed;
use crate::{case::BETWEEN_MODELS, limits};
use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub const MAGIC: &[u8] = b"PAR1";

pub fn records(content: &Bytes, sink: Sink) -> Parsed<()> {
    if !content[MAGIC.len()..].ends_with(MAGIC) {
        return Err("is cut off: a Parquet file cannot be read without its end".into());
    }
    // The library panics on some damage.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(AssertUnwindSafe(|| read(content, sink)));
    panic::set_hook(hook);
    result.unwrap_or_else(|_| Err(damaged("a page or the footer cannot be decoded")))
}

fn read(content: &Bytes, sink: Sink) -> Parsed<()> {
    let file = SerializedFileReader::new(content.clone()).map_err(damaged)?;
    let (leaves, groups) = (file.metadata().file_metadata().schema_descr().columns(), file.metadata().row_groups());
    let columns = Columns::find(leaves.iter().map(|leaf| leaf.path().parts()[0].as_str()))?;
    let columns = columns.with_lists(|position| leaves[position].max_rep_level() > 0);
    let total = |total: u64, part: i64| total.saturating_add(part.unsigned_abs());
    record::check_rows(groups.iter().map(|group| group.num_rows()).fold(0, total))?;
    let chunks = groups.iter().flat_map(|group| columns.used().map(|position| group.column(position)));
    record::check_unpacked(chunks.map(ColumnChunkMetaData::uncompressed_size).fold(0, total))?;

    let (mut line, unpacked) = (0, Arc::new(AtomicU64::new(0)));
    let mut cells = vec![String::new(); leaves.len()];
    for (index, metadata) in groups.iter().enumerate() {
        let group = file.get_row_group(index).map_err(damaged)?;
        let readers = columns.used().map(|position| Ok((position, cells_of(&*group, position, &unpacked)?)));
        let mut readers = readers.collect::<Parsed<Vec<_>>>()?;
        for _ in 0..metadata.num_rows() {
            line += 1;
            for (position, next_cell) in &mut readers {
                let cell = next_cell();
                record::check_unpacked(unpacked.load(Ordering::Relaxed))?;
                cells[*position] = cell.map_err(|error| damaged(format!("row {line}: {error}")))?;
            }
            columns.emit(line, |position| &cells[position], None, sink)?;
        }
    }
    Ok(())
}

fn damaged(cause: impl ToString) -> String {
    format!("is damaged: {}", cause.to_string())
}

/// Gives a column's next cell as text: a null is empty, and the items of a list are joined.
type NextCell = Box<dyn FnMut() -> Result<String>>;

fn cells_of(group: &dyn RowGroupReader, position: usize, unpacked: &Arc<AtomicU64>) -> Parsed<NextCell> {
    let chunk = group.metadata().column(position);
    if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
        return Err("is compressed with Brotli or LZO: save it with Snappy, Zstandard, gzip or LZ4".into());
    }
    let pages = Metered { pages: group.get_column_page_reader(position).map_err(damaged)?, unpacked: unpacked.clone() };
    let is_scaled = chunk.column_descr().type_scale() > 0;
    Ok(match get_column_reader(chunk.column_descr_ptr(), Box::new(pages)) {
        ColumnReader::ByteArrayColumnReader(reader) => as_text(reader, |text| text.as_utf8().map(String::from)),
        ColumnReader::Int32ColumnReader(reader) if !is_scaled => as_text(reader, number),
        ColumnReader::Int64ColumnReader(reader) if !is_scaled => as_text(reader, number),
        ColumnReader::FloatColumnReader(reader) => as_text(reader, number),
        ColumnReader::DoubleColumnReader(reader) => as_text(reader, number),
        _ => return Err(format!("the column `{}` holds neither text nor plain numbers", chunk.column_path().string())),
    })
}

/// NaN is how some writers spell a null.
fn number(value: &impl ToString) -> Result<String> {
    Ok(Some(value.to_string()).filter(|text| text != "NaN").unwrap_or_default())
}

fn as_text<T: DataType>(mut reader: ColumnReaderImpl<T>, text: fn(&T::T) -> Result<String>) -> NextCell {
    Box::new(move || {
        let (mut values, mut cell) = (Vec::new(), String::new());
        if reader.read_records(1, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?.0 == 0 {
            return Err(ParquetError::EOF("a column ends early".into()));
        }
        for (index, value) in values.iter().enumerate() {
            // Enough for the row to be refused.
            if cell.len() <= limits::ROW_BYTES {
                cell.extend([if index == 0 { "" } else { BETWEEN_MODELS }, &text(value)?]);
            }
        }
        Ok(cell)
    })
}

/// Counts what pages really hold, before their values are decoded: a few bytes can stand for millions of them.
struct Metered {
    pages: Box<dyn PageReader>,
    unpacked: Arc<AtomicU64>,
}

impl PageReader for Metered {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let bytes = page.buffer().len() as u64 + u64::from(page.num_values()) * size_of::<ByteArray>() as u64;
        let unpacked = self.unpacked.fetch_add(bytes, Ordering::Relaxed) + bytes;
        record::check_unpacked(unpacked).map(|()| Some(page)).map_err(ParquetError::General)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Metered {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
