"""Prepared observations without a ranking around them."""

from simverdict.prepare.observed_steps import prepare_observed, read_observed
from simverdict.readers.formats import open_file
from simverdict.readers.objects import InputObject
from simverdict.readers.source import Source


def observed_from_object(data, preparation, **layers):
    inputs = {name: InputObject(each) for name, each in layers.items() if each is not None}
    preparation = preparation.model_copy(update={name: name for name in inputs})
    inputs["observed"], source = InputObject(data, paired=preparation.compare == "paired"), Source(path="observed")

    def open_input(each):
        return inputs.get(each.path) or open_file(each)

    return prepare_observed(read_observed(source, preparation, open_input), source, preparation, open_input)


def prepare_object(reader, data):
    (run,) = reader.read(InputObject(data), Source(path="run"), holds_observed=False)
    return run
