//! The names of each op's properties, which bytecode leaves out.
//!
//! A layout lists them in the order stored, which is alphabetical. `?` marks an optional one. Some
//! ops have several layouts under one name, told apart by their lengths.

use crate::read::mlir::normalize::split_version;

/// `None` for an op whose properties we cannot name.
pub fn layouts(full_name: &str) -> Option<&'static [&'static str]> {
    match full_name.split_once('.')? {
        ("vhlo", name) => split_version(name).and_then(|(stem, version)| versioned(stem, version)),
        ("stablehlo" | "mhlo", name) => unversioned(name),
        ("builtin", "module") => {
            Some(&["sym_name? sym_visibility?", "sym_name? sym_visibility? dlti?"])
        }
        ("func", "func") => Some(&[
            "arg_attrs? function_type res_attrs? sym_name sym_visibility?",
            "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?",
            "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility? dlti?",
        ]),
        ("func", "call") => Some(&[
            "callee",
            "arg_attrs? callee res_attrs?",
            "arg_attrs? callee no_inline? res_attrs?",
        ]),
        ("arith" | "chlo", "constant") | ("chlo", "constant_like") => Some(&["value"]),
        ("chlo", "top_k") => Some(&["k", "is_stable? k"]),
        ("chlo", "broadcast_compare") => {
            Some(&["broadcast_dimensions? compare_type? comparison_direction"])
        }
        ("chlo", name) if name.starts_with("broadcast_") => Some(&["broadcast_dimensions?"]),
        _ => None,
    }
}

fn has_accuracy(name: &str) -> bool {
    matches!(
        name,
        "exponential" | "exponential_minus_one" | "exp2" | "log" | "log_plus_one" | "log2"
    ) || matches!(name, "cbrt" | "rsqrt" | "sqrt" | "cosine" | "sine" | "tan" | "tanh" | "logistic")
}

/// Ops with the same properties in StableHLO and in VHLO's first version.
fn common(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "batch_norm_grad" | "batch_norm_inference" | "batch_norm_training" => {
            &["epsilon feature_index"]
        }
        "broadcast" => &["broadcast_sizes"],
        "broadcast_in_dim" => &["broadcast_dimensions"],
        "cholesky" => &["lower?"],
        "compare" => &["compare_type? comparison_direction"],
        "composite" => &["composite_attributes? decomposition name version?"],
        "concatenate" | "get_dimension_size" | "set_dimension_size" => &["dimension"],
        "constant" => &["value"],
        "dot" => &["precision_config?"],
        "dynamic_broadcast_in_dim" => {
            &["broadcast_dimensions known_expanding_dimensions? known_nonexpanding_dimensions?"]
        }
        "dynamic_iota" | "iota" => &["iota_dimension"],
        "dynamic_slice" => &["slice_sizes"],
        "einsum" | "unary_einsum" => &["einsum_config"],
        "fft" => &["fft_length fft_type"],
        "get_tuple_element" => &["index"],
        "map" | "reduce" | "reverse" => &["dimensions"],
        "pad" => &["edge_padding_high edge_padding_low interior_padding"],
        "reduce_precision" => &["exponent_bits mantissa_bits"],
        "reduce_window" => {
            &["base_dilations? padding? window_dilations? window_dimensions window_strides?"]
        }
        "rng" => &["rng_distribution"],
        "rng_bit_generator" => &["rng_algorithm"],
        "select_and_scatter" => &["padding? window_dimensions? window_strides?"],
        "slice" => &["limit_indices start_indices strides"],
        "sort" => &["dimension? is_stable?"],
        "torch_index_select" => &["batch_dims dim"],
        "transpose" => &["permutation"],
        "triangular_solve" => &["left_side lower transpose_a unit_diagonal"],
        _ if has_accuracy(name) => &["result_accuracy?"],
        _ => return None,
    })
}

fn unversioned(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "convolution" | "dynamic_conv" => &[
            "batch_group_count dimension_numbers feature_group_count lhs_dilation? padding? \
             precision_config? rhs_dilation? window_reversal? window_strides?",
            "batch_group_count dimension_numbers feature_group_count lhs_dilation? \
             precision_config? rhs_dilation? window_reversal? window_strides?",
        ],
        // MHLO has a schedule after the computations. What follows is optional and goes unused.
        "custom_call" => &[
            "api_version? backend_config? call_target_name called_computations? _? _? _? _?",
            "api_version? backend_config? call_target_name called_computations? _? _? _? _? _?",
            "api_version? backend_config? call_target_name called_computations? _? _? _? _? _? _?",
        ],
        "dot_general" => &[
            "dot_dimension_numbers precision_config?",
            "algorithm? dot_dimension_numbers precision_config?",
            "algorithm? block_scaling_config? dot_dimension_numbers precision_config? sparsity_config?",
        ],
        "dynamic_gather" => &["dimension_numbers indices_are_sorted?"],
        "gather" => &["dimension_numbers indices_are_sorted? slice_sizes"],
        "scatter" => &["indices_are_sorted? scatter_dimension_numbers unique_indices?"],
        "topk" => &["k largest?", "is_stable? k largest?"],
        _ => return common(name),
    })
}

/// In VHLO no property is optional, whatever the layout says.
fn versioned(name: &str, version: u32) -> Option<&'static [&'static str]> {
    Some(match (name, version) {
        ("call", 1) => &["callee"],
        ("func", 1) => &["arg_attrs function_type res_attrs sym_name sym_visibility"],
        ("convolution" | "dynamic_conv", 1) => &["batch_group_count feature_group_count \
            input_batch_dimension input_feature_dimension input_spatial_dimensions \
            kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions \
            lhs_dilation output_batch_dimension output_feature_dimension output_spatial_dimensions \
            padding precision_config rhs_dilation window_reversal window_strides"],
        ("dynamic_conv", 2) => &["batch_group_count feature_group_count \
            input_batch_dimension input_feature_dimension input_spatial_dimensions \
            kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions \
            lhs_dilation output_batch_dimension output_feature_dimension output_spatial_dimensions \
            precision_config rhs_dilation window_reversal window_strides"],
        ("custom_call", 1) => {
            &["api_version backend_config call_target_name called_computations _ _ _ _"]
        }
        ("custom_call", 2) => {
            &["api_version backend_config call_target_name called_computations _ _ _ _ _"]
        }
        ("dot_general", 1) => {
            &["lhs_batching_dimensions lhs_contracting_dimensions precision_config \
            rhs_batching_dimensions rhs_contracting_dimensions"]
        }
        ("dot_general", 2) => &["_ _ lhs_batching_dimensions _ lhs_contracting_dimensions _ _ \
            precision_config rhs_batching_dimensions _ rhs_contracting_dimensions _"],
        ("dot_general", 3) => &["_ _ block_scaling_config lhs_batching_dimensions _ \
            lhs_contracting_dimensions _ _ precision_config rhs_batching_dimensions _ \
            rhs_contracting_dimensions _ sparsity_config"],
        ("dynamic_gather", 1) => &[
            "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map",
        ],
        ("dynamic_gather", 2) => &["collapsed_slice_dims index_vector_dim indices_are_sorted \
            offset_dims operand_batching_dims start_index_map start_indices_batching_dims"],
        ("gather", 1) => &["collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims \
            slice_sizes start_index_map"],
        ("gather", 2) => &["collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims \
            operand_batching_dims slice_sizes start_index_map start_indices_batching_dims"],
        ("scatter", 1) => &["index_vector_dim indices_are_sorted inserted_window_dims \
            scatter_dims_to_operand_dims unique_indices update_window_dims"],
        ("scatter", 2) => &["index_vector_dim indices_are_sorted input_batching_dims \
            inserted_window_dims scatter_dims_to_operand_dims scatter_indices_batching_dims \
            unique_indices update_window_dims"],
        (_, 1) | ("composite", 2) => return common(name),
        (_, 2) if has_accuracy(name) => return common(name),
        _ => return None,
    })
}
