//! Speaks the protocol to the worker.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

#[test]
fn a_bad_request_is_refused_and_the_next_is_answered() -> Result<(), Box<dyn std::error::Error>> {
    let inputs = json!({ "shape": [4, 5], "layout": "strided", "dtype": "f32" });
    let recipe = json!({ "operation": "counts", "parameter": 3, "is_masked": false, "inputs": inputs });
    let mut worker =
        Command::new(env!("CARGO_BIN_EXE_bench-arrays")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut requests = worker.stdin.take().ok_or("no pipe")?;
    for request in ["first", "prepare", "first", "digest"] {
        writeln!(requests, "{}", json!({ "request": request, "recipe": recipe }))?;
    }
    drop(requests);

    let output = worker.wait_with_output()?.stdout;
    let replies = serde_json::Deserializer::from_slice(&output).into_iter().collect::<Result<Vec<Value>, _>>()?;
    assert_eq!(replies[0], json!({ "error": "no row is prepared" }));
    let (shape, sum) = (&replies[3]["value"][0], &replies[3]["value"][1]);
    assert_eq!((shape, sum), (&json!([3]), &json!([20.0])));
    Ok(())
}
