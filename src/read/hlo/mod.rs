//! XLA's HLO protos, read into the same op tree as StableHLO.

mod attributes;
mod computation;
mod literal;
mod location;
mod parameters;

use bytes::Bytes;
use hlo2tflite_schema::protobuf::xla::{
    HloComputationProto, HloInstructionProto, HloModuleProto, HloProto,
};
use prost::Message;

use super::mlir::tree::Module;
use crate::error::{Result, invalid};
use computation::Context;

/// The module in an `HloModuleProto`, or in an `HloProto` or `HloSnapshot`, which wrap one.
pub fn recognise(data: &Bytes) -> Option<HloModuleProto> {
    let unwrap = |data: &Bytes| Some(HloProto::decode(data.clone()).ok()?.hlo_module);
    std::iter::successors(Some(data.clone()), unwrap).take(3).find_map(|data| {
        let module = HloModuleProto::decode(data).ok()?;
        let computation = HloComputationProto::decode(module.computations.first()?.clone()).ok()?;
        let instruction =
            HloInstructionProto::decode(computation.instructions.first()?.clone()).ok()?;
        instruction.shape.is_some().then_some(module)
    })
}

/// The entry computation becomes the only public function. `file` names the input in locations.
pub fn parse(proto: HloModuleProto, file: &str) -> Result<Module> {
    let mut context = Context::new(&proto, file);
    for computation in proto.computations {
        let computation: HloComputationProto = decode(computation)?;
        let is_entry = match proto.entry_computation_id {
            0 => computation.name == proto.entry_computation_name,
            id => computation.id == id,
        };
        context.add(computation, is_entry)?;
    }
    let module = context.finish();
    module.function("main").map_err(|_| invalid!("the HLO module has no entry computation"))?;
    Ok(module)
}

fn decode<M: Message + Default>(data: Bytes) -> Result<M> {
    M::decode(data).map_err(|error| invalid!("the HLO module is corrupt: {error}"))
}
