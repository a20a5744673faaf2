//! The trend and the seasons of atmospheric CO2, from a weekly record that has gaps.
//!
//! `cargo run --example mauna_loa [RESULTS.npz]`. The data and its credit are in `co2.csv`.

use std::error::Error;

use raido::array::{Compression, save_npz};
use raido::{Array, Boundary, Expr, GapFill, eval_all, s};

const WEEKS_IN_A_YEAR: f64 = 365.25 / 7.0;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn main() -> Result<(), Box<dyn Error>> {
    let (date, co2) = read_record()?;
    let weeks = Expr::positions(co2.shape());
    let last_reading = weeks.masked_where(co2.is_masked()).filled(0).cummax(0);
    let (readings, longest_gap) = (co2.count(..).value()?, (&weeks - last_reading).max(..).value()?);
    println!("{readings} readings in {} weeks; the longest gap is {longest_gap} weeks.", co2.len());

    // A mean over a year removes the seasons, but only if no season is missing from it.
    let mean_of_a_year = |series: Expr| series.rolling([-26..=25], Boundary::MASKED).min_count(52).mean();
    let rough_trend = mean_of_a_year(co2.fill_gaps(GapFill::Linear, 0));

    // Only real readings count towards the seasons, since the difference is masked wherever either side is.
    let month = date.floor_div(100) % 100 - 1;
    let seasons = (&co2 - rough_trend).group_by(&month, 0, 12).mean().eval()?;
    println!("\nDeparture from the trend, in ppm:");
    for (name, departure) in MONTHS.iter().zip(seasons.to_vec::<f64>()?) {
        println!("  {name} {departure:+.2}");
    }

    // Without its seasons the record is nearly straight, so now a line across a gap is a fair guess.
    let season = seasons.take(&month, 0)?;
    let adjusted = (&co2 - &season).eval()?;
    let completed = (adjusted.fill_gaps(GapFill::Linear, 0) + &season).eval()?;

    println!("\nGrowth, in ppm a year:");
    let (years, decade) = (&weeks / WEEKS_IN_A_YEAR, date.floor_div(100_000) * 10);
    for start in (1960..2000).step_by(10) {
        let (rate, count) = slope(&years, &adjusted.masked_where(decade.ne(start)))?;
        println!("  {start}s {rate:.2}, from {count} readings");
    }
    println!("\nThe first weeks: {:.1}", co2.slice(s![5..15])?);
    println!("With gaps filled: {:.1}", completed.slice(s![5..15])?);

    if let Some(path) = std::env::args_os().nth(1) {
        save_npz(path, [("date", date), ("co2", co2), ("completed", completed)], Compression::Deflate)?;
    }
    Ok(())
}

/// The dates as `YYYYMMDD`, and the readings, masked where a week has none.
fn read_record() -> Result<(Array, Array), Box<dyn Error>> {
    let (mut dates, mut readings) = (Vec::<i64>::new(), Vec::<Option<f64>>::new());
    for line in include_str!("co2.csv").lines().filter(|line| !line.starts_with('#')).skip(1) {
        let (date, reading) = line.split_once(',').ok_or("a row needs a date and a reading")?;
        dates.push(date.parse()?);
        readings.push((!reading.is_empty()).then(|| reading.parse()).transpose()?);
    }
    Ok((dates.into(), Array::from_options(&readings, [readings.len()])?))
}

/// The least-squares slope through the points whose `y` is not masked, and how many those are.
fn slope(x: &Expr, y: &Expr) -> raido::array::Result<(f64, i64)> {
    let x = x.masked_where(y.is_masked());
    let (dx, dy) = (&x - x.mean(..), y - y.mean(..));
    let [slope, count] = eval_all([(&dx * dy).sum(..) / dx.square().sum(..), y.count(..)])?;
    Ok((slope.item()?, count.item()?))
}
