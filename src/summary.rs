//! What a conversion wrote.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::tflite::{Model, Quantization, Signature, Tensor};

/// Serializes to the JSON of `--report`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The length of the file.
    pub bytes: u64,
    /// In all subgraphs.
    pub operators: usize,
    pub operator_counts: BTreeMap<String, usize>,
    /// The oldest release that loads it.
    pub min_runtime_version: String,
    pub signatures: Vec<SignatureSummary>,
    /// Choices that were made for the user, and what was measured.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SignatureSummary {
    pub key: String,
    pub inputs: Vec<TensorSummary>,
    pub outputs: Vec<TensorSummary>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TensorSummary {
    pub name: String,
    /// As NumPy spells it.
    pub dtype: String,
    /// `None` is a dynamic dimension.
    pub shape: Vec<Option<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_point: Option<i64>,
}

impl Summary {
    pub fn new(model: &Model, bytes: u64, notes: Vec<String>) -> Self {
        Self {
            notes,
            bytes,
            operators: model.operators().count(),
            operator_counts: model.operator_counts(),
            min_runtime_version: model.min_runtime_version().to_string(),
            signatures: model
                .signatures
                .iter()
                .map(|signature| SignatureSummary::new(model, signature))
                .collect(),
        }
    }
}

impl SignatureSummary {
    fn new(model: &Model, signature: &Signature) -> Self {
        let tensors = &model.subgraphs[signature.subgraph].tensors;
        let describe =
            |(name, tensor): &(String, usize)| TensorSummary::new(name, &tensors[*tensor]);
        Self {
            key: signature.key.clone(),
            inputs: signature.inputs.iter().map(describe).collect(),
            outputs: signature.outputs.iter().map(describe).collect(),
        }
    }
}

impl TensorSummary {
    fn new(name: &str, tensor: &Tensor) -> Self {
        let (scale, zero_point) = match &tensor.quantization {
            Some(Quantization::Affine { scales, zero_points, .. }) if scales.len() == 1 => {
                (scales.first().copied(), zero_points.first().copied())
            }
            _ => (None, None),
        };
        let dtype = tensor.element.name().to_lowercase();
        Self { name: name.to_owned(), dtype, shape: tensor.shape.clone(), scale, zero_point }
    }
}
