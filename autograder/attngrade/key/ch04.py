"""Chapter 04's answer key."""

from typing import Any

import numpy as np
import torch

from attngrade.judging.keys import CORE, Case, CodeKey, Mistake, Part, QuestionKey, Random, Slip, Step
from attngrade.key import attention_mistakes as common
from attnlab import qkv
from attnlab.arrays import row_softmax


def _axis_cases(random: Random) -> list[Case]:
    return [
        Case(CORE, "a vector", x=random.distinct(4)),
        Case(CORE, "a matrix", x=random.distinct(3, 5)),
        Case(CORE, "a square matrix", x=random.distinct(4, 4)),
        Case(CORE, "scores that are all negative", x=random.distinct(2, 6) - 4),
        Case("any axis", "the columns of a matrix", x=random.distinct(3, 5), dim=0),
        Case("any axis", "the middle of three axes", x=random.distinct(2, 4, 3), dim=1),
        Case("any axis", "an axis counted from the end", x=random.distinct(2, 3, 5, 4), dim=-2),
        Case("any axis", "the last of three axes", x=random.distinct(2, 3, 4)),
        Case("any axis", "rows of one score", x=random.distinct(3, 1)),
    ]


_IGNORES_DIM = "You always work along the **last axis**. The caller chooses the axis with `dim`."

_HARDMAX = CodeKey(
    reference=qkv.hardmax,
    cases=_axis_cases,
    groups={CORE: 2, "any axis": 1},
    mistakes=(
        Mistake(
            "returns_index",
            "You return the winner's **position**. Hardmax has the shape of `x`, with a 1 in that position.",
            {"torch.zeros_like(x).scatter(dim, winner, 1.0)": "winner.squeeze(dim)"},
        ),
        Mistake(
            "keeps_the_score",
            "The winner keeps its **score**. These are weights, so it should get exactly 1.",
            {"winner, 1.0)": "winner, 1.0) * x"},
        ),
        Mistake(
            "not_floats",
            "The right entries are marked, but with booleans or integers. Weights must be **floats** to multiply "
            "values: see `.to(x.dtype)`.",
            {"winner, 1.0)": "winner, 1.0).bool()"},
            {"winner, 1.0)": "winner, 1.0).long()"},
        ),
        Mistake(
            "one_winner_in_all",
            "You mark the largest score of the **whole tensor**. Every row along `dim` has its own winner.",
            {"torch.zeros_like(x).scatter(dim, winner, 1.0)": "(x == x.max()).float()"},
        ),
        Mistake(
            "max_without_keepdim",
            "The maxima have **lost their axis**, so broadcasting compares each with the wrong entries. Look at "
            "`keepdim`.",
            {"torch.zeros_like(x).scatter(dim, winner, 1.0)": "(x == x.amax(dim)).float()"},
        ),
        Mistake("ignores_dim", _IGNORES_DIM, {"winner = ": "dim = -1\n    winner = "}),
    ),
)


def _softmax_cases(random: Random) -> list[Case]:
    return [
        *_axis_cases(random),
        Case("large scores", "scores near 500", x=random.distinct(4) + 500),
        Case("large scores", "scores near −500", x=random.distinct(2, 3) - 500),
        Case(
            "large scores",
            "rows of very different sizes",
            x=random.distinct(3, 4) + torch.tensor([[500], [0], [-500]]),
        ),
        Case(
            "large scores",
            "one score far below the rest",
            x=random.distinct(5) + torch.tensor([200, 200, -500, 200, 200]),
        ),
        Case(
            "large scores",
            "columns of very different sizes",
            x=random.distinct(4, 2) + torch.tensor([500, -500]),
            dim=0,
        ),
        Case("gradients", "a matrix that requires gradients", x=random.normal(3, 5), gradients=True),
    ]


_SHIFT = "x - x.amax(dim, keepdim=True)"
_TOTAL = "powers.sum(dim, keepdim=True)"

_SOFTMAX = CodeKey(
    reference=qkv.softmax,
    cases=_softmax_cases,
    groups={CORE: 4, "any axis": 2, "large scores": 4, "gradients": 1},
    mistakes=(
        Mistake("no_max_subtraction", common.OVERFLOWS, {_SHIFT: "x"}),
        Mistake(
            "one_max_for_all",
            "You subtract the largest score of the **whole tensor**. A row far below it becomes all zeros, and then "
            "0 ÷ 0. Each row needs its own maximum.",
            {_SHIFT: "x - x.max()"},
        ),
        Mistake(
            "shift_leaves_positives",
            "You shift the scores, but some are **still far above 0** afterwards, and `exp` overflows on them. Which "
            "shift leaves none above 0?",
            {_SHIFT: "x - x.mean(dim, keepdim=True)"},
        ),
        Mistake(
            "clamps_scores",
            "You **clamp** the scores. That stops the overflow, but makes different large scores equal. Shifting "
            "them all by the same amount loses nothing.",
            {_SHIFT: "x.clamp(-80, 80)"},
        ),
        Mistake(
            "sign_flipped",
            "Your **smallest** score gets the most weight. Check which way round the subtraction goes.",
            {_SHIFT: "x.amax(dim, keepdim=True) - x"},
        ),
        Mistake("ignores_dim", _IGNORES_DIM, {"shifted = ": "dim = -1\n    shifted = "}),
        Mistake(
            "normalises_first_axis",
            "Each **column** of your result sums to 1, whatever `dim` is. The sum should run along `dim`.",
            {"shifted = ": "dim = 0\n    shifted = "},
        ),
        Mistake(
            "softmax_over_everything",
            "Your result sums to 1 over the **whole tensor**. Each row along `dim` should sum to 1 by itself.",
            {_TOTAL: "powers.sum()"},
            {_TOTAL: "powers.sum()", _SHIFT: "x - x.max()"},
        ),
        Mistake(
            "sum_without_keepdim",
            "A sum or a maximum has **lost its axis**, so broadcasting pairs it with the wrong entries. Look at "
            "`keepdim`.",
            {_TOTAL: "powers.sum(dim)"},
            {_SHIFT: "x - x.amax(dim)"},
            {_TOTAL: "powers.sum(dim)", _SHIFT: "x - x.amax(dim)"},
            {_TOTAL: "powers.sum(dim)", _SHIFT: "x"},
        ),
        Mistake(
            "no_exponential",
            "You divide the scores by their sum without **exponentiating** them, so weights can be negative.",
            {"shifted.exp()": "x"},
            {"shifted.exp()": "shifted"},
        ),
        Mistake(
            "not_normalised", "Your weights do not **sum to 1**. Divide by their total.", {f" / {_TOTAL}": ""}
        ),
    ),
)


def _lookup_cases(random: Random) -> list[Case]:
    def case(group: str, label: str, entries: int, d_k: int, d_v: int, **options: Any) -> Case:
        query, keys = 0.7 * random.normal(d_k), random.normal(entries, d_k)
        if group == "large scores":
            query[0], keys[:, 0] = 20, 25
        return Case(group, label, query=query, keys=keys, values=random.normal(entries, d_v), **options)

    return [
        case(CORE, "a small dictionary", 3, 2, 4),
        case(CORE, "a larger dictionary", 7, 5, 3),
        case(CORE, "sizes that are all equal", 4, 4, 4),
        case(CORE, "values of one number", 6, 3, 1),
        case("large scores", "scores near 500", 5, 3, 2),
        case("gradients", "inputs that require gradients", 5, 3, 2, gradients=True),
    ]


_SOFT_LOOKUP = CodeKey(
    reference=qkv.soft_lookup,
    cases=_lookup_cases,
    groups={CORE: 5, "large scores": 1, "gradients": 1},
    mistakes=(
        Mistake("no_softmax", common.NO_SOFTMAX, {"softmax(scores)": "scores"}),
        Mistake(
            "no_max_subtraction", common.OVERFLOWS, {"softmax(scores)": "scores.exp() / scores.exp().sum()"}
        ),
        Mistake(
            "hard_lookup",
            "You return only the **best match's** value, as hardmax would. Every entry should get some weight.",
            {"softmax(scores)": "(scores == scores.max()).float()"},
        ),
        Mistake(
            "ignores_query",
            "You return the **plain mean** of the values, whatever the query. If the scores are right, check that "
            "softmax runs along the entries.",
            {"weights @ values": "values.mean(0)"},
        ),
        Mistake(
            "scaled_too_early",
            "You **scale** the scores by the root of the key width. Attention will, later in this chapter, but this "
            "dictionary uses the plain dot product.",
            {"keys @ query": "keys @ query / math.sqrt(len(query))"},
        ),
        Mistake(
            "keys_not_transposed",
            "You dot the query with the **columns** of `keys`. Each key is a row.",
            {"keys @ query": "query @ keys"},
        ),
        Mistake(
            "blends_keys",
            "You blend the **keys**. They only decide the weights; what comes back is made of values.",
            {"weights @ values": "weights @ keys"},
        ),
        Mistake(
            "blends_columns",
            "You weight the **columns** of `values`. Each value is a row, and each weight belongs to one row.",
            {"weights @ values": "values @ weights"},
        ),
        Mistake("returns_weights", common.RETURNS_WEIGHTS.diagnosis, {"weights @ values": "weights"}),
    ),
)


def _numpy_cases(random: Random) -> list[Case]:
    def case(group: str, label: str, queries: int, keys: int, d_k: int, d_v: int) -> Case:
        shapes = {"q": (queries, d_k), "k": (keys, d_k), "v": (keys, d_v)}
        arrays: dict[str, Any] = {
            name: random.generator.standard_normal(shape) for name, shape in shapes.items()
        }
        return Case(group, label, **arrays)

    return [
        case(CORE, "three tokens", 3, 3, 5, 2),
        case(CORE, "six tokens", 6, 6, 3, 8),
        case(CORE, "sizes that are all equal", 4, 4, 4, 4),
        case("unequal lengths", "fewer queries than keys", 2, 5, 3, 4),
        case("unequal lengths", "a single query", 1, 7, 6, 3),
    ]


_ATTENTION_NUMPY = CodeKey(
    reference=qkv.attention_numpy,
    cases=_numpy_cases,
    groups={CORE: 5, "unequal lengths": 2},
    mistakes=(
        *common.SCALING,
        common.SCALES_BY_VALUE_WIDTH,
        common.RETURNS_WEIGHTS,
        *common.pairing_mistakes("k.T"),
        Mistake("no_softmax", common.NO_SOFTMAX, {"row_softmax(": "("}),
        Mistake(
            "softmax_over_queries", common.SOFTMAX_OVER_QUERIES, {"q @ k.T": "k @ q.T", " @ v": ".T @ v"}
        ),
        Mistake(
            "softmax_after_blending",
            "Your softmax comes **last**, after the values are blended. Check where its bracket closes.",
            {") @ v": " @ v)"},
        ),
    ),
)


def _self_attention_cases(random: Random) -> list[Case]:
    def case(group: str, label: str, tokens: int, dim: int, d_k: int, d_v: int) -> Case:
        x, w_q, w_k = random.normal(tokens, dim), random.weights(dim, d_k), random.weights(dim, d_k)
        if group == "large scores":
            common.offset_projections(x, w_q, w_k, 500, d_k)
        w_v = random.weights(dim, d_v)
        return Case(group, label, x=x, w_q=w_q, w_k=w_k, w_v=w_v, gradients=group == "gradients")

    return [
        case(CORE, "three tokens", 3, 7, 5, 2),
        case(CORE, "nine tokens", 9, 6, 3, 8),
        case(CORE, "sizes that are all equal", 5, 5, 5, 5),
        case(CORE, "a single token", 1, 12, 3, 4),
        case("large scores", "scores near 500", 5, 6, 4, 3),
        case("gradients", "inputs that require gradients", 4, 6, 3, 5),
    ]


_SELF_ATTENTION = CodeKey(
    reference=qkv.self_attention,
    cases=_self_attention_cases,
    groups={CORE: 5, "large scores": 1, "gradients": 1},
    mistakes=(
        *common.SCALING,
        common.SCALES_BY_VALUE_WIDTH,
        common.RETURNS_WEIGHTS,
        *common.pairing_mistakes("k.T"),
        *common.softmax_mistakes("softmax(scores, dim=-1)"),
        Mistake(
            "scales_by_model_width",
            "Your scores are divided by √(**model width**), the width of `x`. A score is a sum over the entries of "
            "a query and a key, so it is their width that counts.",
            {common.SCALE: " / math.sqrt(x.shape[-1])"},
        ),
        Mistake(
            "weights_transposed",
            "You use the weight matrices **transposed**, as `nn.Linear` stores them. Here a token is a row, and the "
            "weights multiply on its right as they are.",
            {"x @ w_q, x @ w_k, x @ w_v": "x @ w_q.T, x @ w_k.T, x @ w_v.T"},
        ),
        Mistake(
            "one_projection_twice",
            "Your queries and keys come from the **same matrix**. Check that `w_q` and `w_k` are each used once.",
            {"x @ w_k": "x @ w_q"},
            {"x @ w_q": "x @ w_k"},
        ),
        Mistake(
            "values_not_projected",
            "You blend something other than the **values**: the raw tokens, or the keys. Is `w_v` used?",
            {"x @ w_v": "x"},
            {"x @ w_v": "x @ w_k"},
        ),
    ),
)

_HAND_ATTENTION = QuestionKey(
    explanation="That is the whole of attention. The rest of this chapter does it for every token at once.",
    parts={
        "q": Step(
            lambda n: n.X[2] @ n.W_Q,
            "Multiply the third row of X by each column of W_Q in turn, and watch the signs.",
            (
                Slip(
                    "query_from_key_matrix",
                    "This is the third token's **key**. Use W_Q.",
                    lambda n: n.X[2] @ n.W_K,
                ),
                Slip(
                    "query_of_first_token",
                    "This is the **first** token's query. The third token is the last row of X.",
                    lambda n: n.X[0] @ n.W_Q,
                ),
            ),
        ),
        "K": Step(
            lambda n: n.X @ n.W_K,
            "Row i is token i times W_K.",
            (
                Slip(
                    "keys_from_query_matrix",
                    "These are the three **queries**. Use W_K.",
                    lambda n: n.X @ n.W_Q,
                ),
            ),
        ),
        "V": Step(
            lambda n: n.X @ n.W_V,
            "Row i is token i times W_V.",
            (
                Slip(
                    "values_not_projected",
                    "These are the tokens themselves. Multiply them by W_V.",
                    lambda n: n.X,
                ),
                Slip(
                    "weights_transposed",
                    "You dotted each token with the **rows** of W_V. Use its columns.",
                    lambda n: n.X @ n.W_V.T,
                ),
            ),
        ),
        "scores": Step(
            lambda n: n.K @ n.q,
            "Score j is the query dotted with key j: four products, added up.",
            (
                Slip(
                    "scaled_too_early",
                    "These are already scaled. This step wants the plain dot products.",
                    lambda n: n.K @ n.q / 2,
                ),
                Slip(
                    "queries_and_keys_swapped",
                    "You dotted the third **key** with every query. The third token is the one that asks.",
                    lambda n: n.X @ n.W_Q @ n.K[2],
                ),
                Slip(
                    "scores_of_raw_tokens",
                    "You dotted the tokens themselves. Dot the query with the keys.",
                    lambda n: n.X @ n.X[2],
                ),
            ),
        ),
        "weights": Step(
            lambda n: row_softmax(n.scores / 2),
            "Scale the scores, look up exp of each, and divide by the total. The three weights sum to 1.",
            (
                Slip(
                    "no_scaling",
                    "This is the softmax of the **unscaled** scores. Divide them by √D_k first.",
                    lambda n: row_softmax(n.scores),
                ),
                Slip(
                    "divides_by_width",
                    "You divided the scores by D_k. The **square root** is missing.",
                    lambda n: row_softmax(n.scores / 4),
                ),
                Slip(
                    "scales_by_model_width",
                    "You divided by the root of the **token** width. How many entries has a key?",
                    lambda n: row_softmax(n.scores / np.sqrt(2)),
                ),
                Slip(
                    "scales_by_length",
                    "You divided by √3, as the worked example does. Its keys have 3 entries; how many have yours?",
                    lambda n: row_softmax(n.scores / np.sqrt(3)),
                ),
                Slip(
                    "not_normalised",
                    "These are the exponentials. Divide each by their total.",
                    lambda n: np.exp(n.scores / 2),
                ),
                Slip(
                    "no_exponential",
                    "You divided the scores by their sum. **Exponentiate** them first.",
                    lambda n: n.scores / n.scores.sum(),
                ),
            ),
            tolerance=0.011,
        ),
        "output": Step(
            lambda n: n.weights @ n.V,
            "Multiply each row of V by its weight, then add the three rows.",
            (
                Slip(
                    "hard_lookup",
                    "This is only the best match's value. All three values get their weight.",
                    lambda n: n.V[n.weights.argmax()],
                ),
                Slip(
                    "blends_with_scores",
                    "You blended the values with the **scores**. Use the weights.",
                    lambda n: n.scores @ n.V,
                ),
                Slip(
                    "divides_by_count",
                    "You divided by 3 at the end. The weights already sum to 1.",
                    lambda n: n.weights @ n.V / 3,
                ),
            ),
            tolerance=0.03,
        ),
    },
)

_SHAPE_OF_WEIGHTS = "That is the shape of the **weight matrix**. The product has a row for each token."

_MATRIX_SHAPES = QuestionKey(
    explanation="Only S and A grow with N twice over: they hold a number for every pair of tokens.",
    parts={
        "Q": Part("N, D_k", (Slip("shape_of_weights", _SHAPE_OF_WEIGHTS, "D, D_k"),)),
        "V": Part(
            "N, D_v",
            (
                Slip("shape_of_weights", _SHAPE_OF_WEIGHTS, "D, D_v"),
                Slip("values_as_wide_as_keys", "Values need not be as wide as keys. Look at W_V.", "N, D_k"),
            ),
        ),
        "S": Part(
            "N, N",
            (
                Slip(
                    "transposes_queries",
                    "That is the shape of QᵀK, which pairs up features. Scores pair up tokens.",
                    "D_k, D_k",
                ),
            ),
        ),
        "Y": Part(
            "N, D_v",
            (
                Slip(
                    "output_as_wide_as_input",
                    "An output is a blend of values, and need not be as wide as a token.",
                    "N, D",
                ),
            ),
        ),
    },
)


def _entry(answer: str, near_miss: str, diagnosis: str) -> Part:
    wrong_kind = "Write the product out for two tokens. Is this part one number, or a vector, and how many terms has it?"
    others = [option for option in "abcde" if option not in (answer, near_miss)]
    slips = [
        Slip("indices_swapped", diagnosis, near_miss),
        *(Slip("wrong_kind_of_entry", wrong_kind, option) for option in others),
    ]
    return Part(answer, slips)


_MATRIX_ENTRIES = QuestionKey(
    explanation="Row i of S, A and Y is exactly the calculation that you did on paper, for token i.",
    parts={
        "Q K^T": _entry("b", "a", "In entry (i, j), i picks a row of the **left** matrix."),
        "K Q^T": _entry("a", "b", "In entry (i, j), i picks a row of the **left** matrix."),
        "A V": _entry("d", "e", "That sum runs down a **column** of A. Row i of a product uses row i of A."),
    },
)

_PARAMETER_COUNT = QuestionKey(
    explanation="Attention itself learns nothing, and N appears in neither count. That is why one layer serves "
    "sentences of any length.",
    parts={
        "projections": Part(
            "2*D*D_k + D*D_v",
            (
                Slip(
                    "counts_activations",
                    "That counts the entries of Q, K and V, which change with every input.",
                    "2*N*D_k + N*D_v",
                ),
                Slip(
                    "assumes_square_weights",
                    "That holds only when all three widths are equal. Use each matrix's own shape.",
                    "3*D^2",
                ),
                Slip(
                    "forgets_a_matrix", "There are three matrices, and you have counted two.", "D*D_k + D*D_v"
                ),
            ),
        ),
        "attention": Part(
            "0",
            (
                Slip(
                    "counts_activations",
                    "That counts the attention weights. Despite their name, they are computed afresh from each input.",
                    "N^2",
                ),
            ),
        ),
    },
)

_MEAN_OF_VALUES = QuestionKey(
    explanation="The mean does not depend on who is asking. To treat two words differently, the weights have to.",
    parts={
        "answer": Part(
            "c",
            (
                Slip(
                    "expects_own_value",
                    "A token's own value is one of six terms. Does it get more weight than the other five?",
                    "a",
                ),
                Slip(
                    "expects_neighbours",
                    "Look for the place where distance enters the sum. Is there one?",
                    "b",
                ),
                Slip(
                    "expects_fixed_length",
                    "A mean can be taken of any number of vectors, so length is no obstacle.",
                    "d",
                ),
            ),
        )
    },
)

_TIED_PREDICTION = QuestionKey(
    explanation="A dot product does not care about order, but each row of A is divided by its own total.",
    parts={
        "answer": Part(
            "b",
            (
                Slip(
                    "softmax_keeps_symmetry",
                    "A weight is divided by its row's total. Do rows i and j have the same total?",
                    "a",
                ),
                Slip(
                    "softmax_makes_symmetry",
                    "Softmax treats each row alone, so it has no way to make two rows agree.",
                    "c",
                ),
                Slip(
                    "dot_product_has_order",
                    "Write out both directions' scores with a single W, and compare them.",
                    "d",
                ),
            ),
        )
    },
)

KEYS = {
    "hardmax": _HARDMAX,
    "softmax": _SOFTMAX,
    "soft_lookup": _SOFT_LOOKUP,
    "mean_of_values": _MEAN_OF_VALUES,
    "hand_attention": _HAND_ATTENTION,
    "matrix_shapes": _MATRIX_SHAPES,
    "matrix_entries": _MATRIX_ENTRIES,
    "attention_numpy": _ATTENTION_NUMPY,
    "self_attention": _SELF_ATTENTION,
    "parameter_count": _PARAMETER_COUNT,
    "tied_prediction": _TIED_PREDICTION,
}
