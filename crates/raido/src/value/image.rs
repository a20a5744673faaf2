//! Saves an array as a PNG picture.

use std::io::{self, Write};

use png::ColorType;
use raido_ir::ScalarType::{U8, U32};

use super::Value;

impl Value {
    /// The pixels are `[h][w]u32` (`0xRRGGBB`; the top byte is ignored), `[h][w]u8` (grey),
    /// `[h][w][3]u8` (RGB) or `[h][w][4]u8` (RGBA).
    pub fn write_png(&self, output: &mut impl Write) -> io::Result<()> {
        let (height, width, colours) = match (self.elem, self.shape()) {
            (U8, &[height, width]) => (height, width, ColorType::Grayscale),
            (U32, &[height, width]) | (U8, &[height, width, 3]) => (height, width, ColorType::Rgb),
            (U8, &[height, width, 4]) => (height, width, ColorType::Rgba),
            _ => {
                let types = "[h][w]u32, [h][w]u8, [h][w][3]u8 or [h][w][4]u8";
                return Err(io::Error::other(format!("a picture is {types}, but the result is {}", self.describe())));
            }
        };
        let side = |extent: usize| u32::try_from(extent).map_err(io::Error::other);
        let mut encoder = png::Encoder::new(output, side(width)?, side(height)?);
        encoder.set_color(colours);
        encoder.set_compression(png::Compression::Fast);
        let mut file = encoder.write_header()?;
        let mut pixels = file.stream_writer()?;
        for row in self.bytes().chunks(self.bytes().len() / height) {
            match self.elem {
                U32 => pixels.write_all(&row.chunks(4).flat_map(|bgr| [bgr[2], bgr[1], bgr[0]]).collect::<Vec<_>>())?,
                _ => pixels.write_all(row)?,
            }
        }
        pixels.finish()?;
        Ok(file.finish()?)
    }
}
