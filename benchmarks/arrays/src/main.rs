//! Raido's side of the array benchmark, which `compare/` runs. Each answer is a line of JSON.

mod bandwidth;
mod inputs;
mod measure;
mod rows;

use raido_array::{Tier, with_tier};
use serde_json::json;

use inputs::Inputs;
use measure::measure;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [what] if what == "bandwidth" => println!("{}", json!(bandwidth::measure())),
        [rows, columns, layout, names @ ..] => {
            let inputs = Inputs::new(rows.parse()?, columns.parse()?, layout)?;
            for name in names {
                let call = rows::prepare(name, &inputs)?;
                let interpreted = with_tier(Tier::Interpret, || measure(&call))?;
                // Leaves the plan as the default tier has it once the work is hot and the compiler has caught up.
                with_tier(Tier::Compile, &call)?;
                println!("{}", json!({ "warm": measure(&call)?, "interpreted": interpreted }));
            }
        }
        _ => return Err("usage: bench-arrays (bandwidth | ROWS COLUMNS LAYOUT ROW...)".into()),
    }
    Ok(())
}
