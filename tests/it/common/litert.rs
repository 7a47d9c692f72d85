//! The real LiteRT interpreter, in Python processes that outlive each test.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use hlo2tflite::tensor::{DType, Tensor};
use hlo2tflite::tflite::Signature;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernels {
    Xnnpack,
    Builtin,
}

pub const KERNELS: [Kernels; 2] = [Kernels::Xnnpack, Kernels::Builtin];

/// Inputs for a signature, or else for the main subgraph.
pub struct Call<'a> {
    pub signature: Option<&'a Signature>,
    pub inputs: &'a [Tensor],
}

/// What XNNPACK makes of the main subgraph.
#[derive(Debug, Deserialize)]
pub struct Delegation {
    /// The operators that it does not take.
    pub left: Vec<String>,
    pub partitions: usize,
}

/// A command for the Python that has LiteRT.
pub fn python() -> Command {
    let made_by_tools_test =
        || project_path(if cfg!(windows) { ".venv/Scripts/python" } else { ".venv/bin/python" });
    Command::new(
        std::env::var_os("HLO2TFLITE_PYTHON").map_or_else(made_by_tools_test, PathBuf::from),
    )
}

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Makes the calls in order on one interpreter, and gives each one's outputs.
pub fn run(model: &Path, kernels: Kernels, calls: &[Call]) -> Result<Vec<Vec<Tensor>>, String> {
    let call = |call: &Call| {
        let names =
            |list: &[(String, usize)]| list.iter().map(|entry| entry.0.clone()).collect::<Vec<_>>();
        let signature = call.signature.map(
            |s| json!({"key": s.key, "inputs": names(&s.inputs), "outputs": names(&s.outputs)}),
        );
        json!({"signature": signature, "inputs": call.inputs.iter().map(encode).collect::<Vec<_>>()})
    };
    let calls: Vec<Value> = calls.iter().map(call).collect();
    let reply =
        ask(&json!({"model": model, "xnnpack": kernels == Kernels::Xnnpack, "calls": calls}))?;
    let outputs = Vec::<Vec<Array>>::deserialize(reply).unwrap();
    Ok(outputs.into_iter().map(|arrays| arrays.into_iter().map(decode).collect()).collect())
}

pub fn delegation(model: &Path) -> Result<Delegation, String> {
    let reply = ask(&json!({"model": model, "xnnpack": true, "calls": []}))?;
    Ok(Delegation::deserialize(reply).unwrap())
}

#[derive(Deserialize)]
struct Array {
    dtype: String,
    shape: Vec<usize>,
    hex: String,
}

fn numpy_name(dtype: DType) -> String {
    hlo2tflite::tflite::tensor_type(dtype).name().to_lowercase()
}

fn encode(tensor: &Tensor) -> Value {
    json!({"dtype": numpy_name(tensor.dtype()), "shape": tensor.shape(), "hex": const_hex::encode(tensor.bytes())})
}

fn decode(array: Array) -> Tensor {
    let dtype = DType::ALL.into_iter().find(|&dtype| numpy_name(dtype) == array.dtype).unwrap();
    Tensor::from_bytes(dtype, &array.shape, const_hex::decode(array.hex).unwrap().into()).unwrap()
}

struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
    log: File,
}

fn ask(request: &Value) -> Result<Value, String> {
    static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().unwrap().pop();
    let mut worker = idle.unwrap_or_else(Worker::start);
    let log_start = worker.log.stream_position().unwrap();
    let mut reply = String::new();
    let sent = worker.process.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes());
    if sent.and_then(|()| worker.replies.read_line(&mut reply)).unwrap_or(0) == 0 {
        let status = worker.process.wait().unwrap();
        let mut said = String::new();
        worker.log.seek(std::io::SeekFrom::Start(log_start)).unwrap();
        worker.log.read_to_string(&mut said).ok();
        return Err(format!("the interpreter's process died ({status}): {said}"));
    }
    IDLE.lock().unwrap().push(worker);
    serde_json::from_str(&reply).unwrap()
}

impl Worker {
    fn start() -> Self {
        let log = tempfile::tempfile().unwrap();
        let mut process = python()
            .arg(project_path("tests/it/common/worker.py"))
            .env("OPENBLAS_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone().unwrap())
            .spawn()
            .expect("no Python with LiteRT: run tools/test, or set HLO2TFLITE_PYTHON");
        Self { replies: BufReader::new(process.stdout.take().unwrap()), process, log }
    }
}
