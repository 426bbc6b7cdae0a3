"""Generating sequences a step at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.layers.nests import choose_rows, stacked
from _oars.ops import arange, full, where, zeros, zeros_like
from _oars.ops.nn import gather_tree, log_softmax
from _oars.programs.building import in_dynamic_mode

__all__ = ["BeamSearchDecoder", "dynamic_decode"]


class Decoder:
    """What `dynamic_decode` drives. It may also define `finalize(outputs, states, lengths)`."""

    tracks_own_finished = False  # true of one that reorders its rows

    def initialize(self, inits: Any, /) -> tuple[Any, Any, Tensor]:
        """The first inputs and states, and which rows are finished."""
        raise NotImplementedError(f"{type(self).__name__} defines no initialize")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, the next states and inputs, and which rows are finished."""
        raise NotImplementedError(f"{type(self).__name__} defines no step")


class OutputWrapper(NamedTuple):
    scores: Tensor
    predicted_ids: Tensor
    parent_ids: Tensor


class StateWrapper(NamedTuple):
    cell_states: Any
    log_probs: Tensor
    finished: Tensor
    lengths: Tensor


class BeamSearchDecoder(Decoder):
    """Beam search for `dynamic_decode`: at each step it keeps the likeliest sequences so far.

    Args:
        cell: A recurrent cell, which sees each beam as a row of its batch.
        start_token, end_token: The ids with which a sequence starts and is finished.
        beam_size: How many sequences are kept for each sample.
        embedding_fn: Turns ids into the cell's inputs. By default it gets the ids.
        output_fn: Turns the cell's outputs into logits. By default they are logits.
    """

    OutputWrapper, StateWrapper = OutputWrapper, StateWrapper
    tracks_own_finished = True
    kinf = 1e9  # stands for infinity in log-probabilities

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[..., Any] | None = None,
        output_fn: Callable[..., Any] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Each row `beam_size` times, for a tensor that the cell uses beside its states."""
        return x.repeat_interleave(beam_size, 0)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return x.unflatten(0, [x.dims[0] // self.beam_size, self.beam_size])

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return self._split_batch_beams(self.tile_beam_merge_with_batch(x, self.beam_size))

    def _embedded(self, tokens: Tensor) -> Any:
        return tokens if self.embedding_fn is None else self.embedding_fn(tokens)

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        states = map_leaves(self._expand_to_beam_size, initial_cell_states)
        lengths = zeros(leaves(states)[0].dims[:2], "int64")
        self.batch_size = lengths.dims[0]  # for subclasses
        # The beams start alike, so all but one are ruled out.
        log_probs = (lengths + arange(self.beam_size) > 0).astype("float32") * -self.kinf
        state = StateWrapper(states, log_probs, lengths > 0, lengths)
        return self._embedded(lengths + self.start_token), state, state.finished

    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: Any
    ) -> tuple[Any, Any]:
        words = logits.dims[-1]
        only_end = (arange(words) != self.end_token).astype(logits.dtype) * -self.kinf
        gains = where(beam_state.finished.unsqueeze(-1), only_end, log_softmax(logits))
        scores, best = (gains + beam_state.log_probs.unsqueeze(-1)).flatten(1).topk(self.beam_size)
        parents, tokens, rows = best // words, best % words, arange(best.dims[0]).unsqueeze(-1)
        cell_states, finished, lengths = map_leaves(
            lambda x: x[rows, parents], (next_cell_states, beam_state.finished, beam_state.lengths)
        )
        lengths = lengths + (~finished).astype("int64")
        state = StateWrapper(cell_states, scores, finished | (tokens == self.end_token), lengths)
        return OutputWrapper(scores, tokens, parents), state

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        merged = map_leaves(self._merge_batch_beams, (inputs, states.cell_states))
        logits, cell_states = map_leaves(self._split_batch_beams, self.cell(*merged, **kwargs))
        logits = logits if self.output_fn is None else self.output_fn(logits)
        output, state = self._beam_search_step(time, logits, cell_states, states)
        return output, state, self._embedded(output.predicted_ids), state.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The whole sequences, as `[time, batch, beams]`, and the states as they are."""
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def dynamic_decode(
    decoder: Any,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Steps a decoder until every row is finished, and returns its outputs and its last states.

    Args:
        decoder: A `BeamSearchDecoder`, or any object with its `initialize` and `step`.
        inits: What its `initialize` takes, such as a cell's first states.
        max_step_num: A limit. As in Paddle, one step more than this is taken.
        output_time_major: Whether the outputs are `[time, batch, ...]`, or else
            `[batch, time, ...]`.
        impute_finished: Whether a finished row's states stand still.
        is_test: Changes no result.
        return_length: Whether to return each sequence's length too.
        kwargs: Passed on to each step.

    >>> search = BeamSearchDecoder(oars.nn.GRUCell(2, 9), 0, -1, 3, oars.nn.Embedding(9, 2))
    >>> dynamic_decode(search, oars.zeros([5, 9]), max_step_num=6)[0].shape
    paddle.Size([5, 7, 3])
    """
    if not in_dynamic_mode():
        raise NotImplementedError("dynamic_decode: its length depends on data; use eager mode")
    inputs, states, finished = decoder.initialize(inits)
    steps: list[Any] = []
    lengths = zeros_like(finished, "int64")
    while not steps or not (
        finished.all() or (max_step_num is not None and len(steps) > max_step_num)
    ):
        time = full([1], len(steps), "int64")
        output, new, inputs, done = decoder.step(time, inputs, states, **kwargs)
        steps.append(output)
        if decoder.tracks_own_finished:
            states, finished, lengths = new, done, getattr(new, "lengths", lengths)
        else:
            states = choose_rows(~finished, new, states) if impute_finished else new
            finished, lengths = finished | done, lengths + (~finished).astype("int64")
    outputs = stacked(steps)
    if hasattr(decoder, "finalize"):
        outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = map_leaves(lambda x: x.transpose([1, 0, *range(2, x.ndim)]), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
