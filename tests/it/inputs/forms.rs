//! One program gives the same answers whichever way it was saved.

use hlo2tflite::read::arrays::read_arrays;

use super::*;

fn forms_of(program: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(sample(program)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(paths.len() > 1);
    paths
}

/// Checks each file against JAX's answers, and gives their operators.
fn check_against_jax(paths: &[PathBuf], answers: &str) -> Vec<Vec<String>> {
    let arrays = read_arrays(&sample(answers)).unwrap();
    let side = |prefix: &'static str| {
        arrays
            .iter()
            .filter(move |(name, _)| name.starts_with(prefix))
            .map(|(_, array)| array.load().unwrap())
    };
    let check = |path: &PathBuf| {
        let checked = Case::file(path).inputs(side("in")).expect(side("out")).try_check();
        let converted = checked.unwrap_or_else(|why| panic!("{}: {why}", path.display()));
        let mut ops: Vec<_> = converted.ops().into_iter().map(str::to_owned).collect();
        ops.sort();
        ops
    };
    paths.iter().map(check).collect()
}

#[test]
fn every_form_gives_jaxs_answers_with_the_same_operators() {
    let paths = forms_of("tour");
    let ops = check_against_jax(&paths, "tour.npz");
    for (path, own) in paths.iter().zip(&ops) {
        assert_eq!(own, &ops[0], "{}", path.display());
    }
}

#[test]
fn optimized_hlo_keeps_its_meaning() {
    check_against_jax(&[sample("compiled.hlo.pb")], "compiled.npz");
}

#[test]
fn an_hlo_proto_wraps_a_module() {
    let module = contents("dense.hlo.pb");
    let mut wrapped = vec![0x0a];
    prost::encode_length_delimiter(module.len(), &mut wrapped).unwrap();
    wrapped.extend(&module);
    assert_eq!(Case::new(wrapped).convert().bytes, Case::new(module).convert().bytes);
}

#[test]
fn constants_of_every_kind_are_decoded() {
    let ints =
        |dtype, shape: &[usize], values: &[i64]| Tensor::from_i64s(dtype, shape, values.to_vec());
    for path in forms_of("constants") {
        Case::file(path)
            .inputs([ints(DType::U8, &[3], &[98, 100, 255]), floats(&[2, 2], &[1.0; 4])])
            .expect([
                floats(&[3], &[-1.0, 0.0, 77.5]),
                floats(&[2, 2], &[0.0, 0.5, 1.0, -1.0]),
                ints(DType::Bool, &[11], &[1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1]),
                ints(DType::Bool, &[3], &[1, 0, 0]),
                ints(DType::Bool, &[20], &[1; 20]),
                ints(DType::I8, &[3], &[-8, -1, 7]),
                floats(&[2], &[1.5, -2.0]),
                floats(&[2], &[2.0, -4.0]),
                ints(DType::I64, &[2], &[i64::MIN, (1 << 53) + 1]),
                ints(DType::U32, &[2, 2], &[u32::MAX.into(); 4]),
            ])
            .check();
    }
}

#[test]
fn resources_and_other_dialects_are_read() {
    for path in forms_of("resource") {
        Case::file(path)
            .inputs([floats(&[2], &[3.0, 4.0])])
            .expect([floats(&[2], &[6.0, 4.0])])
            .check();
    }
}

#[test]
fn sharding_is_ignored() {
    for name in ["sharded.mlir", "sharded.mlirbc", "sharded.jaxexport"] {
        let case = Case::file(sample(name)).inputs([floats(&[2], &[1.0, 2.0])]);
        assert_eq!(case.expect([floats(&[2], &[2.0, 3.0])]).check().ops(), ["ADD"]);
    }
}

fn replaced(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let start = memchr::memmem::find(&bytes, old.as_bytes()).unwrap();
    bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    bytes
}

#[test]
fn a_later_release_converts_until_it_has_an_unknown_op() {
    let later = replaced(contents("tour/v1.27.4.mlirbc"), "v1.27.4", "v1.99.0");
    assert_eq!(
        Case::new(&later).convert().bytes,
        Case::file(sample("tour/v1.27.4.mlirbc")).convert().bytes
    );

    let message = Case::new(replaced(later, "dot_general_v3", "dot_general_v9")).refusal();
    assert_mentions(&message, "vhlo.dot_general_v9");
    assert_mentions(&message, "serialize_portable_artifact_str");
}

#[test]
fn ops_carry_the_users_source_line() {
    use hlo2tflite::read::{hlo, mlir};
    let bytes = |name| bytes::Bytes::from(contents(name));
    let modules = [
        mlir::parse(bytes("tour/pretty.mlir"), "file"),
        mlir::parse(bytes("tour/v0.9.0.mlirbc"), "file"),
        mlir::parse(bytes("tour/v1.27.4.mlirbc"), "file"),
        hlo::parse(hlo::recognise(&bytes("tour/module.hlo.pb")).unwrap(), "file"),
    ];
    let script = fs::read_to_string(project_path("tools/make_input_testdata.py")).unwrap();
    for module in modules.map(Result::unwrap) {
        let ops = &module.main().unwrap().body.ops;
        let location = &ops.iter().find(|op| &*op.name == "convolution").unwrap().location;
        assert_eq!(location.file.as_deref(), Some("make_input_testdata.py"));
        assert_mentions(
            script.lines().nth(location.line as usize - 1).unwrap(),
            "conv_general_dilated",
        );
    }
}
