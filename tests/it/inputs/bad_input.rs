//! Other formats, damaged files, and input at and past the limits.

use std::io::{Cursor, Write};
use std::process::Stdio;

use hlo2tflite::Options;
use hlo2tflite::read::{self, arrays};
use tempfile::TempDir;

use super::*;

fn zip(names: &[&str]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for &name in names {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn other_formats_are_named() {
    let tar = [&[b'a'; 257][..], b"ustar\0", &[0; 249]].concat();
    let checkpoint_index = [&[1; 40][..], b"\x57\xfb\x80\x8b\x24\x75\x47\xdb"].concat();
    for (bytes, words) in [
        (&b""[..], "the file is empty"),
        (b"\xef\xbb\xbf\r\n", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"),
        (&zip(&["model/saved_model.pb"]), "a zip archive"),
        (&tar, "a tar archive"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "a gzip archive"),
        (&zip(&["metadata.json", "config.json", "model.weights.h5"]), "Keras (.keras) file"),
        (b"\x89HDF\r\n\x1a\n\0\0", "load_model(PATH).export"),
        (&zip(&["model/data.pkl"]), "litert_torch.convert"),
        (b"\x08\x08\x12\x07pytorch\x1a\x032.1\x3a\x00", "an ONNX model"),
        (&checkpoint_index, "TensorFlow checkpoint"),
        (&contents("by_name.npz"), "--weights"),
        (b"\x02\0\0\0\0\0\0\0{}", "safetensors"),
        (b"HloModule jit_f, entry_computation_layout={()->f32[]}\n", "HLO text"),
        (b"\xff\xfem\0o\0d\0", "UTF-16"),
        (b"Dear converter,", "no format that this converter knows"),
    ] {
        assert_mentions(&Case::new(bytes).refusal(), words);
    }
    let folder = TempDir::new().unwrap();
    assert_mentions(
        &Case::file(folder.path()).refusal(),
        "neither saved_model.pb nor weights_metadata.json",
    );
    fs::write(folder.path().join("checkpoint"), "").unwrap();
    assert_mentions(&Case::file(folder.path()).refusal(), "TensorFlow checkpoint");
}

#[test]
fn standard_input_is_read_like_a_file() {
    let mut command = hlo2tflite();
    let mut child = command
        .args(["-", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&contents("tour/exported.jaxexport")).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout, Case::file(sample("tour/exported.jaxexport")).convert().bytes);
}

fn read_bytes(bytes: &[u8]) -> hlo2tflite::Result<()> {
    read::read_bytes(bytes.to_vec().into(), &Options::default()).map(drop)
}

#[test]
fn a_truncated_file_is_refused() {
    for name in [
        "constants/raw.mlirbc",
        "constants/v1.27.4.mlirbc",
        "constants/pretty.mlir",
        "resource/raw.mlirbc",
    ] {
        let whole = contents(name);
        for length in 0..whole.trim_ascii_end().len() {
            assert!(read_bytes(&whole[..length]).is_err(), "{name} cut to {length} bytes");
        }
    }
    for name in
        ["tour/raw.mlirbc", "tour/generic.mlir", "tour/exported.jaxexport", "tour/module.hlo.pb"]
    {
        let whole = contents(name);
        assert_mentions(&Case::new(&whole[..whole.len() / 2]).refusal(), "cut short");
    }
}

#[test]
fn corruption_is_an_error_or_another_program() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = [
        "constants/raw.mlirbc",
        "constants/vhlo.mlir",
        "named.jaxexport",
        "dense.hlo.pb",
        "by_name.npz",
        "in_order.npz",
    ];
    for name in names {
        let refused = (0..300).filter(|_| {
            let mut bytes = contents(name);
            let position = random.usize(..bytes.len());
            bytes[position] = random.u8(..);
            match name.ends_with(".npz") {
                true => arrays::parse(&bytes.into()).is_err(),
                false => read_bytes(&bytes).is_err(),
            }
        });
        assert!(refused.count() > 30, "{name}");
    }
}

#[test]
fn claims_of_terabytes_are_refused() {
    let huge = "tensor<1000000x1000000xf32>";
    for value in ["1.0", "[[1.0]]", "\"0x0000803F0000803F\""] {
        let body = format!(
            "%c = stablehlo.constant dense<{value}> : {huge}\n%y = stablehlo.abs %x : tensor<2xf32>"
        );
        assert_mentions(&Case::new(unary(&body)).refusal(), "past the limit");
    }
    let terabyte = [&[0][..], &(1u64 << 40).to_le_bytes()].concat();
    assert_mentions(
        &Case::new([b"ML\xefR\x0dMLIR\0\0", &terabyte[..]].concat()).refusal(),
        "1099511627776 bytes are missing",
    );
    let rank = format!("tensor<{}f32>", "1x".repeat(33));
    assert_mentions(
        &Case::new(unary(&format!("%y = stablehlo.abs %x : {rank}"))).refusal(),
        "rank 33 is past the limit",
    );
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str| open.repeat(100_000);
    let aliases: String =
        (1..1000).map(|level| format!("#a{level} = [#a{}]\n", level - 1)).collect();
    for text in [
        deep("module {"),
        unary(&deep("\"stablehlo.case\"(%x) ({")),
        unary(&format!("%y = stablehlo.abs %x {{a = {}", deep("["))),
        unary(&format!("%y = stablehlo.abs %x {{a = {}", deep("{a = "))),
        unary(&format!("%y = stablehlo.transpose %x, dims = {}", deep("["))),
        unary(&format!("%y = stablehlo.abs %x : {}", deep("tuple<"))),
        unary(&format!("%y = stablehlo.abs %x : {}", deep("tensor<"))),
        unary(&format!("%y = stablehlo.abs %x : tensor<2xf32> loc({}", deep("callsite("))),
        format!("#a0 = []\n{aliases}"),
    ] {
        assert_mentions(&Case::new(text).refusal(), "deeper than the limit of 64");
    }
}

#[test]
fn a_tuple_of_shared_tuples_is_refused() {
    let alias = |level| format!("!t{level} = tuple<{}>\n", format!("!t{},", level - 1).repeat(16));
    let aliases: String = (1..=16).map(alias).collect();
    let text = format!("!t0 = tuple<>\n{aliases}func.func @main(%x: !t16) {{ return }}");
    assert_mentions(&Case::new(text).refusal(), "more values than the limit");
}

#[test]
fn a_long_chain_of_ops_is_parsed() {
    let ops: String = (1..=50_000)
        .map(|index| format!("%{index} = stablehlo.abs %{} : tensor<f32>\n", index - 1))
        .collect();
    let text = format!(
        "func.func @main(%0: tensor<f32>) -> tensor<f32> {{\n{ops}return %50000 : tensor<f32>\n}}"
    );
    let module = read::mlir::parse(text.into(), "file").unwrap();
    let body = &module.main().unwrap().body;
    assert_eq!(
        (body.ops.len(), body.results[0].id, body.ops[49_999].location.line),
        (50_000, 50_000, 50_001)
    );
}

#[test]
fn the_start_of_resources_inside_an_op_is_an_error() {
    let text = unary("%y = stablehlo.abs {-# %x : tensor<2xf32>");
    assert_mentions(&Case::new(text).refusal(), "found `{-#`");
}

#[test]
fn loops_nest_up_to_their_limit() {
    let nested = |levels: usize| {
        let wrap = |inner: String, level: usize| {
            format!(
                "%y = stablehlo.while(%x{level} = %x) : tensor<2xf32> cond {{
                   %no = stablehlo.constant dense<false> : tensor<i1>
                   stablehlo.return %no : tensor<i1>
                 }} do {{ {inner}\n stablehlo.return %y : tensor<2xf32> }}"
            )
        };
        Case::new(unary(&(0..levels).fold("%y = stablehlo.abs %x : tensor<2xf32>".into(), wrap)))
    };
    nested(14).convert();
    assert_mentions(&nested(15).refusal(), "loops nest deeper than the limit of 14");
}
