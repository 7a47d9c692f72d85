import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType


@pytest.fixture
def check():
    """Asserts that a model's one output is `wanted`, with and without XNNPACK."""

    def check(path, inputs, wanted, signature=None):
        for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
            run = Interpreter(str(path), experimental_op_resolver_type=kernels).get_signature_runner(signature)
            (found,) = run(**{name: np.asarray(array) for name, array in inputs.items()}).values()
            np.testing.assert_allclose(found, np.asarray(wanted), rtol=1e-4, atol=1e-5)

    return check
