"""The eleven ways in which a conclusion is made from two premises."""

TYPES: tuple[str, ...] = (
    "ARG-SUB",  # an argument is replaced by what the other premise says it is
    "PRED-SUB",  # a verb is replaced
    "FRAME-SUB",  # a predicate is replaced together with its arguments
    "COND-FRAME",  # a conditional premise is applied
    "ARG-INS",  # one premise is attached to an argument of the other
    "FRAME-CONJ",  # the premises are joined with "and"
    "ARG/PRED-GEN",  # a class link is inferred from a shared property
    "ARG-SUB-PROP",  # a property is inherited through "made of"
    "EXAMPLE",  # the conclusion gives an instance
    "IFT",  # the conclusion is a new conditional
    "UNK",  # none of these
)

# Of EntailmentBank's steps, as published. They sum to 0.991 through rounding.
PUBLISHED_SHARES: dict[str, float] = {
    "ARG-SUB": 0.19,
    "PRED-SUB": 0.05,
    "FRAME-SUB": 0.20,
    "COND-FRAME": 0.12,
    "ARG-INS": 0.18,
    "FRAME-CONJ": 0.06,
    "ARG/PRED-GEN": 0.01,
    "ARG-SUB-PROP": 0.004,
    "EXAMPLE": 0.009,
    "IFT": 0.008,
    "UNK": 0.16,
}
