"""Objectives by name, each a weighted sum of loss terms."""

# These train the history summary. All other terms train the Transformer.
SUMMARY_TERMS: dict[str, float] = {
    "future_activity": 1,
    "future_items": 1.5,
    "past_items": 2,
    "similar_items": 4,
    "own_counts": 1,
}
OBJECTIVES: dict[str, dict[str, float]] = {
    "scratch": {},
    "history-summary": SUMMARY_TERMS,
    "ugl": {"masked_by_rarity": 1},
    "msdp": {"prompted_occurrence": 1, "consistency": 0.1},
    # In this order, the masked term reuses the outputs that the regulariser has computed.
    "ugl+msdp": {"prompted_occurrence": 1, "consistency": 0.1, "masked_by_rarity": 0.3},
    "bert4rec": {"masked_uniformly": 1},
    "ptum": {"masked_uniformly": 1, "next_events": 1},
    "userbert": {"masked_uniformly": 1, "period_contrast": 1},
    "sumn": {"static_frequency": 1},
    "static-dp": {"static_occurrence": 1},
    "multi-sumn": {"multi_frequency": 1},
    "multi-dp": {"multi_occurrence": 1},
}
TERMS = sorted({term for terms in OBJECTIVES.values() for term in terms})
