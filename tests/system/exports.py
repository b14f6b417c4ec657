"""Readers of the formats that opreport writes for other tools."""

import gzip
import re
from collections import Counter, defaultdict
from xml.etree import ElementTree


def varints(data):
    numbers, value, shift = [], 0, 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            numbers.append(value)
            value = shift = 0
    return numbers


def message(data):
    """A protocol buffer's numbers and byte strings, by their fields' numbers."""
    fields = defaultdict(list)
    varint = re.compile(rb"[\x80-\xff]*[\0-\x7f]")
    position = 0
    while position < len(data):
        tag = varint.match(data, position)
        value = varint.match(data, tag.end())
        (key,), (number,), position = varints(tag[0]), varints(value[0]), value.end()
        if key & 7 == 2:
            number, position = data[position : position + number], position + number
        fields[key >> 3].append(number)
    return fields


def pprof_stacks(data):
    """The samples and the weights of the first event, by stack."""
    profile = message(gzip.decompress(data))
    strings = [text.decode() for text in profile[6]]
    names = {function[1][0]: strings[function[2][0]] for function in map(message, profile[5])}
    locations = {
        location[1][0]: [names[message(line)[1][0]] for line in location[4]]
        for location in map(message, profile[4])
    }
    samples, weights = Counter(), Counter()
    for sample in map(message, profile[2]):
        path = tuple(name for id in varints(sample[1][0]) for name in locations[id])[::-1]
        count, weight = varints(sample[2][0])[:2]
        samples[path] += count
        weights[path] += weight
    return samples, weights


def callgrind_own_costs(text):
    """Of the first event, by function."""
    names, costs, function, is_call = {}, Counter(), None, False
    for line in text.splitlines():
        if found := re.fullmatch(r"(c?fn)=\((\d+)\)(?: (.*))?", line):
            name = names.setdefault(found[2], found[3])
            function = name if found[1] == "fn" else function
        elif line[:1].isdigit() and not is_call:
            costs[function] += int(line.split()[1])
        is_call = line.startswith("calls=")
    return costs


def svg_boxes(text):
    """Each box that is in the file, by its path: its weight, its width in percent and its title."""
    boxes, rows = {}, defaultdict(list)
    for box in ElementTree.fromstring(text).find("{*}svg"):
        depth, start, weight = (int(box.get(f"data-{key}")) for key in ("depth", "start", "weight"))
        above = [path for first, end, path in rows[depth - 1] if first <= start < end]
        path = (*above[0], box.find("{*}text").text) if depth else ()
        rows[depth].append((start, start + weight, path))
        boxes[path] = (weight, float(box.get("width")[:-1]), box.find("{*}title").text)
    return boxes
