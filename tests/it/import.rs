//! StableHLO ops and composites.
