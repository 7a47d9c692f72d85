"builtin.module"() <{sym_name = "jit_function"}> ({
  "func.func"() <{function_type = (tensor<2x4x6x5xf32>, tensor<3xi32>) -> (tensor<5x7xf32>, tensor<2x3x4xf32>, tensor<2x3x4xf32>, tensor<2x6xf32>, tensor<2x4xi32>, tensor<3xf32>), res_attrs = [{jax.result_info = "result[0]"}, {jax.result_info = "result[1]"}, {jax.result_info = "result[2]"}, {jax.result_info = "result[3]"}, {jax.result_info = "result[4]"}, {jax.result_info = "result[5]"}], sym_name = "main", sym_visibility = "public"}> ({
  ^bb0(%arg9: tensor<2x4x6x5xf32>, %arg10: tensor<3xi32>):
    %26 = "stablehlo.constant"() <{value = dense<0x7F800000> : tensor<f32>}> : () -> tensor<f32>
    %27 = "stablehlo.constant"() <{value = dense<1.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %28 = "stablehlo.constant"() <{value = dense<3.77789319E+22> : tensor<f32>}> : () -> tensor<f32>
    %29 = "stablehlo.constant"() <{value = dense<2.64697796E-23> : tensor<f32>}> : () -> tensor<f32>
    %30 = "stablehlo.constant"() <{value = dense<2.44140625E-4> : tensor<f32>}> : () -> tensor<f32>
    %31 = "stablehlo.constant"() <{value = dense<9.22337203E+18> : tensor<f32>}> : () -> tensor<f32>
    %32 = "stablehlo.constant"() <{value = dense<7> : tensor<i32>}> : () -> tensor<i32>
    %33 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %34 = "stablehlo.constant"() <{value = dense<5> : tensor<i32>}> : () -> tensor<i32>
    %35 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %36 = "stablehlo.constant"() <{value = dense<5.000000e-01> : tensor<f32>}> : () -> tensor<f32>
    %37 = "stablehlo.constant"() <{value = dense<0.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %38 = "stablehlo.constant"() <{value = dense<0xFF800000> : tensor<f32>}> : () -> tensor<f32>
    %39 = "stablehlo.constant"() <{value = dense<[[[[1.11762202, -1.3871249, -0.426571608, -0.803587257], [0.601427734, -0.0749932453, 0.0596931949, -0.0320060886]], [[-0.185484678, 1.20477366, 0.777453064, -1.35828102], [0.769827842, -0.870226979, 1.09976351, -0.958474218]]], [[[-1.27493191, -1.36533809, -1.47432756, 0.433531702], [-0.328120619, -9.709680e-01, 1.26550245, 0.00376360677]], [[-1.06654119, 1.72889876, -0.451382279, 0.04862817], [-1.13824058, -0.338293284, -1.52973986, 0.204066992]]], [[[-0.0536706373, -0.906851947, -0.0210764054, -1.24412775], [0.0832168757, -0.247116044, 1.31458926, 0.920494973]], [[-0.228772566, -0.0304026175, 0.00735633401, -0.164132237], [-0.0150977643, 1.22743702, 1.04080665, 0.679934442]]]]> : tensor<3x2x2x4xf32>}> : () -> tensor<3x2x2x4xf32>
    %40 = "stablehlo.constant"() <{value = dense<"0x52F0803EFB24D53FA271843FD37DC3BE2C77B3BE84449D3FD4A3B7BECCE6F4BF367A833F1876ADBFACF2D5BFD34B87BF303FA9BF090B463FDED2DCBF5D8F15BED7ACCF3EB93CB5BF960F653FA8C2B73F53BC8D3E5DEB623F58AF9FBE7A1C7D3F86C94DBF3676B3BF19F5F73D533704C0B0906B3F4DBAD8BEEB76BDBFB6044CBFD59F2B3F65F7C23E044EA43F2C54E6BFEC740F3FEA1517BF09ABC13F0F47243FF8D457BFD6512DBFE213F13EFF309C3D11D5B53F71BF46BFA640053EA72E0EBE160B403FB84ECF3FC222F73E9672753F92FBD5BE1ACD0C3FAD0D98BEB04579BFBE8BE33DD514C73D0AAEA0BF05A1073FA2758F3FA197CFBD3E071D3FBA2A803FAC29D73F08D56C3F11FE7CBF49CA543E8C199CBF10F2B63DF1B586BFCC1531BF4EC0FDBFDA201140A6EE05BE1535F6BE1FC79DBF0055423FB536F4BEB8D31EBFF1B430BF8C5E1740BA60C2BEB0ADEE3F25DF54BFD8E6083DD16CA83E69B8D4BF56BC9CBD29B74E3FF9F24BBF6D3DA03FBB336C3FFB63493F70D84A3FED9EEBBE94701940037B473EB58D8C3E6CB8913D05ED243FE63DE53F6828B4BE1302F6BE8C2751BE99595A3FD794293FE691953F3F48553F8745DB3DD561423F495E02BF6F448E3F0468BDBD8A08573F74C8B3BEEE7A95BF56D1B1BF2F0AA8BFAF6BA33FE212E03F7006EF3DC3AE4CBEFCDB523EF51A053F5779DFBF3B07C5BF3258C23FF04EFD3F5F3508C057330B3D0373533E053C8B3F6AD92BBD191B4FBF3FDD6CBFF7C425C06464F23E9480DFBE0EBE2E3F59E5ECBF555CFD3E2538FABEBABDC6BE1EDC83BF34B4BBBEC9C2A5BE448508BF9EB1DA3E1E648A3F164CBEBF8047B63E91F63240B03C9EBF791D28BE3945BCBF566CCA3F4D79873F2B7C81BFD99CD9BEC860CE3F9DE5C2BF138DE73D6A3A173F4B49E13EEAC2E6BE6F2C913FF9AA5A3F170687BDA63337BF539D89BF41AC873EB95EFA3C7F7ADEBD7F37B6BF2868973E328D98BF727DB83FA5C16A3F1BC9C4BEE5CBA53D186C763F9056D3BFA5A1593FA26AFF3D35223A3F18E5553F7D7C183FAA69643F60B2713F3418743F80E3743EE594B1BED2CC4F3F0EB981BEAA63D5BE5B82E1BEF51A8ABEF3BB0D40397B55BE7D74603EE16837BE2BEBFFBDAB83953E63F0C5BE7B079A3E87B126BF1E5D90BF"> : tensor<2x4x26xf32>}> : () -> tensor<2x4x26xf32>
    %41 = "stablehlo.convolution"(%arg9, %39) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[0, 1, i, o]->[b, 0, 1, f]>, feature_group_count = 2 : i64, padding = dense<[[1, 2], [0, 1]]> : tensor<2x2xi64>, rhs_dilation = array<i64: 1, 2>, window_strides = array<i64: 2, 1>}> : (tensor<2x4x6x5xf32>, tensor<3x2x2x4xf32>) -> tensor<2x4x4x4xf32>
    %42 = "stablehlo.broadcast_in_dim"(%38) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<f32>
    %43 = "stablehlo.reduce_window"(%41, %42) <{padding = dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi64>, window_dimensions = array<i64: 1, 2, 3, 1>, window_strides = array<i64: 1, 1, 2, 1>}> ({
    ^bb0(%arg21: tensor<f32>, %arg22: tensor<f32>):
      %132 = "stablehlo.maximum"(%arg21, %arg22) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%132) : (tensor<f32>) -> ()
    }) : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4x2x4xf32>
    %44 = "stablehlo.reduce"(%43, %37) <{dimensions = array<i64: 2>}> ({
    ^bb0(%arg19: tensor<f32>, %arg20: tensor<f32>):
      %131 = "stablehlo.add"(%arg19, %arg20) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%131) : (tensor<f32>) -> ()
    }) : (tensor<2x4x2x4xf32>, tensor<f32>) -> tensor<2x4x4xf32>
    %45 = "stablehlo.dot_general"(%40, %44) <{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [2]>}> : (tensor<2x4x26xf32>, tensor<2x4x4xf32>) -> tensor<2x26x4xf32>
    %46 = "stablehlo.slice"(%45) <{limit_indices = array<i64: 2, 9, 4>, start_indices = array<i64: 0, 1, 0>, strides = array<i64: 1, 3, 1>}> : (tensor<2x26x4xf32>) -> tensor<2x3x4xf32>
    %47 = "stablehlo.slice"(%46) <{limit_indices = array<i64: 1, 3, 4>, start_indices = array<i64: 0, 0, 0>, strides = array<i64: 1, 1, 1>}> : (tensor<2x3x4xf32>) -> tensor<1x3x4xf32>
    %48 = "stablehlo.reshape"(%47) : (tensor<1x3x4xf32>) -> tensor<3x4xf32>
    %49 = "stablehlo.transpose"(%48) <{permutation = array<i64: 1, 0>}> : (tensor<3x4xf32>) -> tensor<4x3xf32>
    %50 = "stablehlo.reverse"(%49) <{dimensions = array<i64: 0>}> : (tensor<4x3xf32>) -> tensor<4x3xf32>
    %51 = "stablehlo.pad"(%50, %36) <{edge_padding_high = array<i64: 0, 2>, edge_padding_low = array<i64: 1, 0>, interior_padding = array<i64: 0, 1>}> : (tensor<4x3xf32>, tensor<f32>) -> tensor<5x7xf32>
    %52 = "stablehlo.reverse"(%arg10) <{dimensions = array<i64: 0>}> : (tensor<3xi32>) -> tensor<3xi32>
    %53 = "stablehlo.broadcast_in_dim"(%35) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<3xi32>
    %54 = "stablehlo.compare"(%52, %53) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %55 = "stablehlo.broadcast_in_dim"(%34) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<3xi32>
    %56 = "stablehlo.add"(%52, %55) : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %57 = "stablehlo.select"(%54, %56, %52) : (tensor<3xi1>, tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %58 = "stablehlo.broadcast_in_dim"(%57) <{broadcast_dimensions = array<i64: 0>}> : (tensor<3xi32>) -> tensor<3x1xi32>
    %59 = "stablehlo.gather"(%51, %58) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 7>}> : (tensor<5x7xf32>, tensor<3x1xi32>) -> tensor<3x7xf32>
    %60 = "stablehlo.tanh"(%59) : (tensor<3x7xf32>) -> tensor<3x7xf32>
    %61 = "stablehlo.broadcast_in_dim"(%35) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<3xi32>
    %62 = "stablehlo.compare"(%arg10, %61) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %63 = "stablehlo.broadcast_in_dim"(%34) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<3xi32>
    %64 = "stablehlo.add"(%arg10, %63) : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %65 = "stablehlo.select"(%62, %64, %arg10) : (tensor<3xi1>, tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
    %66 = "stablehlo.broadcast_in_dim"(%65) <{broadcast_dimensions = array<i64: 0>}> : (tensor<3xi32>) -> tensor<3x1xi32>
    %67 = "stablehlo.scatter"(%51, %66, %60) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%arg17: tensor<f32>, %arg18: tensor<f32>):
      %130 = "stablehlo.add"(%arg17, %arg18) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "stablehlo.return"(%130) : (tensor<f32>) -> ()
    }) : (tensor<5x7xf32>, tensor<3x1xi32>, tensor<3x7xf32>) -> tensor<5x7xf32>
    %68 = "stablehlo.slice"(%arg10) <{limit_indices = array<i64: 1>, start_indices = array<i64: 0>, strides = array<i64: 1>}> : (tensor<3xi32>) -> tensor<1xi32>
    %69 = "stablehlo.reshape"(%68) : (tensor<1xi32>) -> tensor<i32>
    %70:3 = "stablehlo.while"(%35, %69, %46) ({
    ^bb0(%arg14: tensor<i32>, %arg15: tensor<i32>, %arg16: tensor<2x3x4xf32>):
      %129 = "stablehlo.compare"(%arg14, %arg15) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%129) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg11: tensor<i32>, %arg12: tensor<i32>, %arg13: tensor<2x3x4xf32>):
      %123 = "stablehlo.add"(%arg11, %33) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %124 = "stablehlo.broadcast_in_dim"(%36) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<2x3x4xf32>
      %125 = "stablehlo.multiply"(%arg13, %124) : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
      %126 = "stablehlo.convert"(%arg11) : (tensor<i32>) -> tensor<f32>
      %127 = "stablehlo.broadcast_in_dim"(%126) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<2x3x4xf32>
      %128 = "stablehlo.add"(%125, %127) : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
      "stablehlo.return"(%123, %arg12, %128) : (tensor<i32>, tensor<i32>, tensor<2x3x4xf32>) -> ()
    }) : (tensor<i32>, tensor<i32>, tensor<2x3x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x3x4xf32>)
    %71 = "stablehlo.slice"(%arg10) <{limit_indices = array<i64: 2>, start_indices = array<i64: 1>, strides = array<i64: 1>}> : (tensor<3xi32>) -> tensor<1xi32>
    %72 = "stablehlo.reshape"(%71) : (tensor<1xi32>) -> tensor<i32>
    %73 = "stablehlo.compare"(%72, %33) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %74 = "stablehlo.convert"(%73) : (tensor<i1>) -> tensor<i32>
    %75 = "stablehlo.case"(%74) ({
      %122 = "stablehlo.negate"(%46) : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
      "stablehlo.return"(%122) : (tensor<2x3x4xf32>) -> ()
    }, {
      %121 = "stablehlo.exponential"(%46) : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
      "stablehlo.return"(%121) : (tensor<2x3x4xf32>) -> ()
    }) : (tensor<i32>) -> tensor<2x3x4xf32>
    %76 = "stablehlo.slice"(%arg10) <{limit_indices = array<i64: 1>, start_indices = array<i64: 0>, strides = array<i64: 1>}> : (tensor<3xi32>) -> tensor<1xi32>
    %77 = "stablehlo.reshape"(%76) : (tensor<1xi32>) -> tensor<i32>
    %78 = "stablehlo.slice"(%arg10) <{limit_indices = array<i64: 2>, start_indices = array<i64: 1>, strides = array<i64: 1>}> : (tensor<3xi32>) -> tensor<1xi32>
    %79 = "stablehlo.reshape"(%78) : (tensor<1xi32>) -> tensor<i32>
    %80 = "stablehlo.compare"(%77, %35) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %81 = "stablehlo.add"(%77, %34) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %82 = "stablehlo.select"(%80, %81, %77) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %83 = "stablehlo.compare"(%79, %35) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %84 = "stablehlo.add"(%79, %32) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %85 = "stablehlo.select"(%83, %84, %79) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %86 = "stablehlo.dynamic_slice"(%51, %82, %85) <{slice_sizes = array<i64: 2, 3>}> : (tensor<5x7xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
    %87 = "func.call"(%86) <{callee = @sort}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %88 = "stablehlo.concatenate"(%86, %87) <{dimension = 1 : i64}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
    %89 = "func.call"(%46) <{callee = @argmax}> : (tensor<2x3x4xf32>) -> tensor<2x4xi32>
    %90 = "stablehlo.slice"(%arg9) <{limit_indices = array<i64: 1, 1, 1, 4>, start_indices = array<i64: 0, 0, 0, 0>, strides = array<i64: 1, 1, 1, 1>}> : (tensor<2x4x6x5xf32>) -> tensor<1x1x1x4xf32>
    %91 = "stablehlo.reshape"(%90) : (tensor<1x1x1x4xf32>) -> tensor<4xf32>
    %92 = "func.call"(%91) <{callee = @fft}> : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
    %93 = "stablehlo.real"(%92) : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
    %94 = "stablehlo.imag"(%92) : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
    %95 = "stablehlo.abs"(%93) : (tensor<3xf32>) -> tensor<3xf32>
    %96 = "stablehlo.abs"(%94) : (tensor<3xf32>) -> tensor<3xf32>
    %97 = "stablehlo.maximum"(%95, %96) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %98 = "stablehlo.broadcast_in_dim"(%31) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %99 = "stablehlo.compare"(%97, %98) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction GE>}> : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %100 = "stablehlo.broadcast_in_dim"(%30) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %101 = "stablehlo.compare"(%97, %100) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction LE>}> : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %102 = "stablehlo.broadcast_in_dim"(%29) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %103 = "stablehlo.broadcast_in_dim"(%28) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %104 = "stablehlo.broadcast_in_dim"(%27) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %105 = "stablehlo.select"(%101, %102, %104) : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %106 = "stablehlo.select"(%99, %103, %105) : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %107 = "stablehlo.select"(%101, %103, %104) : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %108 = "stablehlo.select"(%99, %102, %107) : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %109 = "stablehlo.multiply"(%93, %108) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %110 = "stablehlo.multiply"(%94, %108) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %111 = "stablehlo.multiply"(%109, %109) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %112 = "stablehlo.multiply"(%110, %110) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %113 = "stablehlo.add"(%111, %112) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %114 = "stablehlo.sqrt"(%113) : (tensor<3xf32>) -> tensor<3xf32>
    %115 = "stablehlo.multiply"(%114, %106) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %116 = "stablehlo.broadcast_in_dim"(%26) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<3xf32>
    %117 = "stablehlo.compare"(%95, %116) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %118 = "stablehlo.compare"(%96, %116) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
    %119 = "stablehlo.or"(%117, %118) : (tensor<3xi1>, tensor<3xi1>) -> tensor<3xi1>
    %120 = "stablehlo.select"(%119, %116, %115) : (tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    "func.return"(%67, %70#2, %75, %88, %89, %120) : (tensor<5x7xf32>, tensor<2x3x4xf32>, tensor<2x3x4xf32>, tensor<2x6xf32>, tensor<2x4xi32>, tensor<3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>) -> tensor<2x3xf32>, sym_name = "sort", sym_visibility = "private"}> ({
  ^bb0(%arg6: tensor<2x3xf32>):
    %14 = "stablehlo.constant"() <{value = dense<0x7FC00000> : tensor<f32>}> : () -> tensor<f32>
    %15 = "stablehlo.constant"() <{value = dense<0.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %16 = "stablehlo.sort"(%arg6) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg7: tensor<f32>, %arg8: tensor<f32>):
      %17 = "stablehlo.compare"(%arg7, %15) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %18 = "stablehlo.select"(%17, %15, %arg7) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %19 = "stablehlo.compare"(%arg7, %arg7) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %20 = "stablehlo.select"(%19, %14, %18) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %21 = "stablehlo.compare"(%arg8, %15) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %22 = "stablehlo.select"(%21, %15, %arg8) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %23 = "stablehlo.compare"(%arg8, %arg8) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %24 = "stablehlo.select"(%23, %14, %22) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %25 = "stablehlo.compare"(%20, %24) <{compare_type = #stablehlo<comparison_type TOTALORDER>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      "stablehlo.return"(%25) : (tensor<i1>) -> ()
    }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
    "func.return"(%16) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x4xf32>) -> tensor<2x4xi32>, sym_name = "argmax", sym_visibility = "private"}> ({
  ^bb0(%arg1: tensor<2x3x4xf32>):
    %1 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %2 = "stablehlo.constant"() <{value = dense<0xFF800000> : tensor<f32>}> : () -> tensor<f32>
    %3 = "stablehlo.iota"() <{iota_dimension = 1 : i64}> : () -> tensor<2x3x4xi32>
    %4:2 = "stablehlo.reduce"(%arg1, %3, %2, %1) <{dimensions = array<i64: 1>}> ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<i32>, %arg4: tensor<f32>, %arg5: tensor<i32>):
      %5 = "stablehlo.compare"(%arg2, %arg4) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %6 = "stablehlo.compare"(%arg2, %arg2) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %7 = "stablehlo.or"(%5, %6) : (tensor<i1>, tensor<i1>) -> tensor<i1>
      %8 = "stablehlo.compare"(%arg2, %arg4) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %9 = "stablehlo.compare"(%arg3, %arg5) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %10 = "stablehlo.and"(%8, %9) : (tensor<i1>, tensor<i1>) -> tensor<i1>
      %11 = "stablehlo.or"(%7, %10) : (tensor<i1>, tensor<i1>) -> tensor<i1>
      %12 = "stablehlo.select"(%7, %arg2, %arg4) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
      %13 = "stablehlo.select"(%11, %arg3, %arg5) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
      "stablehlo.return"(%12, %13) : (tensor<f32>, tensor<i32>) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x3x4xi32>, tensor<f32>, tensor<i32>) -> (tensor<2x4xf32>, tensor<2x4xi32>)
    "func.return"(%4#1) : (tensor<2x4xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>) -> tensor<3xcomplex<f32>>, sym_name = "fft", sym_visibility = "private"}> ({
  ^bb0(%arg0: tensor<4xf32>):
    %0 = "stablehlo.fft"(%arg0) <{fft_length = array<i64: 4>, fft_type = #stablehlo<fft_type RFFT>}> : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
    "func.return"(%0) : (tensor<3xcomplex<f32>>) -> ()
  }) : () -> ()
}) {jax.uses_shape_polymorphism = false, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} : () -> ()
