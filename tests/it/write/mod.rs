//! The written file, as readers other than our own see it.

use bytes::Bytes;
use flatbuffers::{ForwardsUOffset, InvalidFlatbuffer, Vector, Verifiable, Verifier};
use hlo2tflite::tensor::{Constant, Permutation};
use hlo2tflite::tflite::{
    self, Code, Model, Operation, Operator, Quantization, Signature, Subgraph, TensorType, schema,
};
use hlo2tflite::write::{self, AtomicFile, Plan};

use crate::common::*;

fn random(dtype: DType, shape: &[usize]) -> Constant {
    hlo2tflite::eval::random_tensor(&mut fastrand::Rng::with_seed(3), dtype, shape).into()
}

/// `gelu(x @ weights.T + bias)` with a dynamic batch.
fn dense(weights: Constant) -> Model {
    let [width, depth] = [weights.shape()[0], weights.shape()[1]];
    let activation =
        |name, size| tflite::Tensor::new(name, TensorType::Float32, vec![None, Some(size)]);
    let tensors = vec![
        activation("x", depth),
        tflite::Tensor::constant("weights", weights),
        tflite::Tensor::constant("bias", random(DType::F32, &[width])),
        activation("product", width),
        activation("y", width),
    ];
    let operators = vec![
        Operator::new(
            Operation::new(Code::FullyConnected, schema::FullyConnectedOptions::default()),
            &[0, 1, 2],
            &[3],
        ),
        Operator::new(
            Operation::new(Code::Gelu, schema::GeluOptions { approximate: true }),
            &[3],
            &[4],
        ),
    ];
    let graph =
        Subgraph { name: "main".into(), tensors, inputs: vec![0], outputs: vec![4], operators };
    let signature = Signature {
        key: "run".into(),
        subgraph: 0,
        inputs: vec![("x".into(), 0)],
        outputs: vec![("y".into(), 4)],
    };
    Model {
        subgraphs: vec![graph],
        signatures: vec![signature],
        metadata: vec![("author".into(), "me".into())],
    }
}

fn written(model: &Model) -> Converted {
    Converted::from_bytes(write::to_bytes(model).unwrap())
}

fn data(converted: &Converted, tensor: usize) -> Tensor {
    converted.model.subgraphs[0].tensors[tensor].data.as_ref().unwrap().load().unwrap()
}

#[test]
fn the_schema_has_litert_s_numbers() {
    let paths = ["tests/it/write/schema_numbers.py", "schema/tflite.fbs"].map(project_path);
    let held: usize = Outcome::of(python().args(paths)).succeeds().text().trim().parse().unwrap();
    assert!(held > 600, "{held}");
}

#[test]
fn litert_s_generated_reader_finds_what_was_written() {
    let converted = written(&dense(random(DType::F32, &[40, 30])));
    let found =
        Outcome::of(python().arg(project_path("tests/it/write/read_back.py")).arg(&converted.path));
    let expected = "\
        version 3\n\
        tensor x 0 [1, 30] [-1, 30] 0\n\
        tensor weights 0 [40, 30] None 4800\n\
        tensor bias 0 [40] None 160\n\
        tensor product 0 [1, 40] [-1, 40] 0\n\
        tensor y 0 [1, 40] [-1, 40] 0\n\
        operator 9 9 1 [0, 1, 2] {}\n\
        operator 150 127 1 [3] {'approximate': True}\n\
        signature run [('x', 0), ('y', 4)]\n\
        metadata min_runtime_version 2.9.0\n\
        metadata author me\n";
    assert_eq!(found.succeeds().text(), expected);
}

/// Declares tables to the `flatbuffers` crate's verifier, as slots and their types.
macro_rules! tables {
    ($($name:ident { $($slot:literal: $field:ty),* })*) => {$(
        struct $name;
        impl Verifiable for $name {
            fn run_verifier(verifier: &mut Verifier, position: usize) -> Result<(), InvalidFlatbuffer> {
                verifier.visit_table(position)?$(.visit_field::<$field>(stringify!($slot), 4 + 2 * $slot, false)?)*.finish();
                Ok(())
            }
        }
    )*};
}
type Text = ForwardsUOffset<&'static str>;
type List<T> = ForwardsUOffset<Vector<'static, T>>;
type Tables<T> = List<ForwardsUOffset<T>>;
tables! {
    ModelTable { 0: u32, 1: Tables<CodeTable>, 2: Tables<GraphTable>, 3: Text, 4: Tables<BufferTable>, 6: Tables<NamedIndex>, 7: Tables<SignatureTable> }
    CodeTable { 0: i8, 1: Text, 2: i32, 3: i32 }
    GraphTable { 0: Tables<TensorTable>, 1: List<i32>, 2: List<i32>, 3: Tables<OperatorTable>, 4: Text }
    TensorTable { 0: List<i32>, 1: i8, 2: u32, 3: Text, 4: ForwardsUOffset<GridTable>, 7: List<i32> }
    GridTable { 2: List<f32>, 3: List<i64>, 6: i32 }
    OperatorTable { 0: u32, 1: List<i32>, 2: List<i32>, 5: List<u8> }
    BufferTable { 0: List<u8>, 1: u64, 2: u64 }
    SignatureTable { 0: Tables<NamedIndex>, 1: Tables<NamedIndex>, 2: Text, 4: u32 }
    NamedIndex { 0: Text, 1: u32 }
}

fn is_sound(bytes: &[u8]) -> bool {
    ForwardsUOffset::<ModelTable>::run_verifier(&mut Verifier::new(&Default::default(), bytes), 0)
        .is_ok()
}

#[test]
fn buffers_are_aligned_padded_and_sound() {
    let weights = random(DType::I8, &[333, 31]);
    let mut model = dense(weights.clone());
    let grid = Quantization::Affine { scales: vec![0.5; 333], zero_points: vec![0; 333], axis: 0 };
    model.subgraphs[0].tensors[1].quantization = Some(grid.clone());
    let converted = written(&model);
    assert!(
        is_sound(&converted.bytes) && !is_sound(&converted.bytes[..converted.bytes.len() - 200])
    );
    assert_eq!(converted.model.subgraphs[0].tensors[1].quantization, Some(grid));
    assert!(data(&converted, 1) == weights.load().unwrap());
    for tensor in [1, 2].map(|tensor| data(&converted, tensor)) {
        let offset = tensor.bytes().as_ptr() as usize - converted.bytes.as_ptr() as usize;
        assert!(
            offset.is_multiple_of(16)
                && offset + tensor.bytes().len() + 16 <= converted.bytes.len()
        );
    }
}

#[test]
fn equal_weights_are_stored_once_wherever_they_come_from() {
    let size_with = |second: Constant| {
        let mut model = dense(random(DType::F32, &[100, 100]));
        model.subgraphs.extend(dense(second).subgraphs);
        written(&model).bytes.len()
    };
    let mut nearly = random(DType::F32, &[100, 100]).load().unwrap().values::<f32>().into_owned();
    nearly[9999] += 1.0;
    assert!(size_with(random(DType::F32, &[100, 100])) < 45_000);
    assert!(size_with(Tensor::new(&[100, 100], nearly).into()) > 80_000);
}

#[test]
fn int4_goes_two_to_a_byte() {
    let small = Tensor::from_i64s(DType::I4, &[1, 5], [1, -2, 7, -8, 3]);
    assert!(
        written(&dense(small.into()))
            .bytes
            .windows(7)
            .any(|bytes| bytes == [3, 0, 0, 0, 0xe1, 0x87, 0x03])
    );
    let large =
        random(DType::I4, &[751, 777]).transposed(&Permutation::new([1, 0]).unwrap()).unwrap();
    assert!(data(&written(&dense(large.clone())), 1) == large.load().unwrap());
}

#[test]
fn past_the_flatbuffer_s_limit_buffers_go_after_it() {
    let model = dense(random(DType::F32, &[64, 64]));
    let mut bytes = Vec::new();
    Plan::with_flatbuffer_limit(&model, 10_000)
        .unwrap()
        .write_in_order(&mut bytes, "memory".as_ref(), &())
        .unwrap();
    assert!(is_sound(&bytes[..10_000]));
    let outside = Converted::from_bytes(bytes);
    assert!(
        outside.model.metadata.contains(&("buffer_location".into(), "outside flatbuffers".into()))
    );
    let input = [random(DType::F32, &[3, 64]).load().unwrap()];
    for kernels in KERNELS {
        assert_eq!(
            mismatch(
                &outside.run(kernels, &input)[0],
                &written(&model).run(kernels, &input)[0],
                1e-6
            ),
            None
        );
    }
}

#[test]
fn the_bytes_are_the_same_on_any_number_of_threads() {
    let integers = Tensor::new(&[700, 500], (0..350_000).map(|index| index as f32).collect());
    let model =
        dense(Constant::from(integers).transposed(&Permutation::new([1, 0]).unwrap()).unwrap());
    let (in_order, folder) = (write::to_bytes(&model).unwrap(), tempfile::tempdir().unwrap());
    for threads in [1, 5] {
        let path = folder.path().join("model.tflite");
        let mut file = AtomicFile::create(&path).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Plan::new(&model)?.write_to(&mut file, &())).unwrap();
        file.commit().unwrap();
        assert!(std::fs::read(path).unwrap() == in_order);
    }
}

#[test]
fn a_damaged_file_is_an_error_and_no_panic() {
    let whole = write::to_bytes(&dense(random(DType::F32, &[4, 3]))).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
        bytes.truncate(random.usize(..whole.len() * 4));
        match tflite::parse(&Bytes::from(bytes)) {
            Ok(model) => assert!(!model.to_string().is_empty()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}
