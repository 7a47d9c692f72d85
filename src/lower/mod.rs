//! General ops to the shapes that kernels take.
