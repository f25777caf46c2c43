"""What a worker reads from CIFAR and folders of pictures, against NumPy and Pillow."""

import io
import os
import pickle
import random
import struct
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from image_models import pictures, write_cifar, write_folders
from PIL import Image, ImageOps, PngImagePlugin
from scripted_coordinator import PLAN

SETS = ["training", "probe", "pool", "test"]


def arrays(encoded):
    size = encoded["size"]
    return np.frombuffer(encoded.get("pixels", b""), np.uint8).reshape(-1, size, size, 3)


def contents(encoded):
    """Pairs of pixels and label, in the set's order."""
    pairs = zip(arrays(encoded), encoded.get("labels", []), strict=True)
    return [(image.tobytes(), label) for image, label in pairs]


def counts(encoded):
    return [count for _, count in sorted(Counter(encoded.get("labels", [])).items())]


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def encoded_as(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(width, height, depth, colour, rows):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def photo(width, height):
    return Image.fromarray(pictures(1, size=max(width, height), seed=width)[0][0, :height, :width])


def fitted(image, size):
    image = ImageOps.exif_transpose(image).convert("RGB")
    side = min(image.size)
    left, top = ((each - side) // 2 for each in image.size)
    square = image.crop((left, top, left + side, top + side))
    return np.array(square.resize((size, size), Image.Resampling.BILINEAR)).astype(int)


def test_cifar_is_read_as_it_is_distributed(planner, tmp_path):
    images, fine = pictures(160, classes=4)
    write_cifar(tmp_path / "train.bin", images[:120], fine[:120] // 2, fine[:120] * 33)
    write_cifar(tmp_path / "test.bin", images[120:], fine[120:] // 2, fine[120:] * 33)
    (tmp_path / "fine_label_names.txt").write_text("".join(f"f{n}\r\n" for n in range(100)))
    (tmp_path / "coarse_label_names.txt").write_text("".join(f"c{n}\n" for n in range(20)))
    (tmp_path / "readme.html").write_text("<html>")
    photo(8, 8).save(tmp_path / "sample.png")

    for paths, options, names, labels in [
        ([tmp_path], {}, ["f0", "f33", "f66", "f99"], fine),
        ([tmp_path], {"labels": 2}, ["c0", "c1"], fine // 2),
        ([tmp_path / "train.bin", tmp_path / "test.bin"], {}, ["0", "33", "66", "99"], fine),
    ]:
        classes, sets = planner.sets(*paths, images=options)
        assert classes == names
        for name in SETS:
            chosen = np.array(sets[name]["numbers"]) + (119 if name == "test" else -1)
            assert np.array_equal(arrays(sets[name]), images[chosen])
            assert sets[name]["labels"] == list(labels[chosen])
        assert sum(len(sets[name]["labels"]) for name in SETS) == 160

    _, sets = planner.sets(tmp_path / "train.bin", holdout=1 / 3, pool=0.25, probe=0.1)
    assert [counts(sets[name]) for name in SETS] == [[13] * 4, [2] * 4, [5] * 4, [10] * 4]
    _, sets = planner.sets(tmp_path, images={"sample": 0.5}, pool=0, probe=0)
    assert [counts(sets[name]) for name in SETS] == [[15] * 4, [], [], [5] * 4]


@pytest.mark.parametrize("seed", range(6))
def test_copies_are_never_in_two_sets_whatever_their_order(planner, tmp_path, seed):
    rng = random.Random(seed)
    images, labels = pictures(rng.randint(40, 90), seed=seed)
    copies = rng.choices(range(len(images)), k=50)
    # A few copies have another label.
    pairs = [*enumerate(labels), *((n, labels[n - (rng.random() < 0.1)]) for n in copies)]
    tested = rng.sample(pairs, 12 if seed % 2 else 0)
    shares = {name: rng.uniform(0.05, 0.3) for name in ("holdout", "pool", "probe")}

    def deal(folder):
        for name, chosen in [("train.bin", pairs), ("test.bin", tested)]:
            rng.shuffle(chosen)
            if chosen:
                indexes, classes = map(list, zip(*chosen, strict=True))
                write_cifar(folder / name, images[indexes], classes)
        return {name: contents(each) for name, each in planner.sets(folder, **shares)[1].items()}

    sets = deal(tmp_path / "first")
    distinct = [{pixels for pixels, _ in sets[name]} for name in SETS]
    assert all(distinct)
    assert sum(map(len, distinct)) == len(set().union(*distinct)) == len(images)
    assert deal(tmp_path / "second") == sets


def test_pictures_are_decoded_as_pillow_decodes_them(planner, tmp_path):
    image = photo(61, 40)
    translucent = image.copy()
    translucent.putalpha(photo(62, 40).crop((0, 0, 61, 40)).convert("L"))
    (gamma := PngImagePlugin.PngInfo()).add(b"gAMA", struct.pack(">I", 100_000))
    jpeg = encoded_as(image, "JPEG")
    files = {
        "plain.png": encoded_as(image, "PNG"),
        "UPPER.JPG": jpeg,
        "wrong.png": jpeg,
        "no extension": jpeg,
        "padded.jpg": jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"trailer",
        "progressive.jpeg": encoded_as(image, "JPEG", progressive=True),
        "alpha.png": encoded_as(translucent, "PNG"),
        "grey alpha.png": encoded_as(translucent.convert("LA"), "PNG"),
        "keyed.png": encoded_as(image.convert("P"), "PNG", transparency=3),
        "gamma.png": encoded_as(image, "PNG", pnginfo=gamma),
        "deep.png": png(61, 40, 16, 2, [row.repeat(2).tobytes() for row in np.array(image)]),
        "tall.png": encoded_as(photo(33, 200), "PNG"),
        "small.png": encoded_as(photo(7, 5), "PNG"),
        "large.jpg": encoded_as(photo(500, 375), "JPEG"),
    }
    files |= {f"{mode}.png": encoded_as(image.convert(mode), "PNG") for mode in "1LP"}
    files |= {f"{mode}.jpg": encoded_as(image.convert(mode), "JPEG") for mode in ("L", "CMYK")}
    for orientation in range(1, 10):
        exif = Image.Exif()
        exif[0x010F], exif[0x0112] = "Camera", orientation
        exif.endian = "<>"[orientation % 2]
        for kind in "JPEG", "PNG":
            files[f"turned {orientation}.{kind}"] = encoded_as(image, kind, exif=exif)
    expected = {name: fitted(Image.open(io.BytesIO(data)), 24) for name, data in files.items()}
    grey = np.array(image.convert("L"))
    files["deep grey.png"] = png(61, 40, 16, 0, [row.repeat(2).tobytes() for row in grey])
    expected["deep grey.png"] = expected["L.png"]

    write_folders(tmp_path / "train", *pictures(4, classes=2))
    write_files(tmp_path / "test/0", files | {"notes.txt": b"a stray", "._plain.png": b"\0\5\26\7"})
    test = planner.sets(tmp_path, images={"size": 24})[1]["test"]
    found = {Path(name).name: each for name, each in zip(test["files"], arrays(test), strict=True)}
    assert found.keys() == expected.keys()
    assert [name for name in found if abs(found[name] - expected[name]).max() > 1] == []


@pytest.mark.parametrize(
    ("training", "test", "others", "given"),
    [
        ("", None, [], [""]),
        ("unzipped/flowers", None, [], [""]),
        ("train", "test", ["val"], [""]),
        ("data/Training", "data/valid", [], [""]),
        ("a/train", "b/val", [], ["a/train", "b/val"]),
        ("", None, [], ["bus", "train"]),
    ],
)
def test_folders_are_read_as_users_lay_them_out(planner, tmp_path, training, test, others, given):
    images, labels = pictures(46, classes=2, size=8)
    for folder, part in [(training, slice(40)), (test, slice(40, 46))]:
        if folder is not None:
            write_folders(tmp_path / folder, images[part], labels[part], ["bus", "train"])
    for folder in others:
        write_folders(tmp_path / folder, *pictures(4, classes=2, seed=1), ["bus", "train"])
    photo(9, 9).save(tmp_path / "preview.jpg")

    classes, sets = planner.sets(*(tmp_path / each for each in given))
    assert classes == ["bus", "train"]
    pairs = [(image.tobytes(), label) for image, label in zip(images, labels, strict=True)]
    found = [pair for name in SETS for pair in contents(sets[name])]
    assert sorted(found) == sorted(pairs if test else pairs[:40])
    assert (
        set(contents(sets["test"])) == set(pairs[40:]) if test else counts(sets["test"]) == [2, 2]
    )


PNG, JPEG = encoded_as(photo(40, 40), "PNG"), encoded_as(photo(40, 40), "JPEG")
RECORD = bytes(3072)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"0/a.png": PNG[:-200]}, '"0/a.png": is a corrupt PNG'),
        ({"0/a.jpg": JPEG[:-200]}, '"0/a.jpg": is a corrupt or unsupported JPEG: Premature end'),
        ({"0/a.jpg": b""}, '"0/a.jpg": is empty'),
        ({"0/a.jpg": encoded_as(photo(9, 9), "WEBP")}, '"0/a.jpg": is a WebP'),
        ({"0/a.bmp": encoded_as(photo(9, 9), "BMP")}, '"0/a.bmp": is a BMP'),
        ({"0/a.png": png(60_000, 60_000, 8, 0, [])}, "is 60000 by 60000; the limit is"),
        ({"2/a.png": PNG}, 'the class "2" has too few different images'),
        ({"test/0/a.png": PNG}, "is not in a class's folder under train/"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_picture_is_named(planner, tmp_path, files, complaint):
    write_folders(tmp_path, *pictures(8, classes=2, size=8))
    write_files(tmp_path, files)
    message = planner.refusal(tmp_path)
    assert message.startswith("model[0].train.images: ")
    assert complaint in message


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"a.bin": b"\1" + RECORD[1:]}, '"a.bin" is cut short'),
        ({"a.bin": b"\12" + RECORD}, "has a label that CIFAR does not have"),
        ({"a.bin": b"\1" + RECORD, "b.bin": b"\1\1" + RECORD}, "mixes CIFAR-10 with CIFAR-100"),
        ({"a.bin": b"\1" + RECORD, "batches.meta.txt": b"ant"}, "has no name for label 1"),
        ({"a.bin": b"\1" + RECORD}, 'has only the class "1"'),
        ({"a.bin": b"\1" + RECORD, "test.bin": b"\2" + RECORD}, "has no image to train on"),
        ({"data_batch_1": pickle.dumps({}, 2)}, "is a Python pickle; give CIFAR's binary version"),
        ({"cifar.tar.gz": b"\x1f\x8b\x08"}, "is an archive"),
        ({"train/1.png": PNG, "test/2.png": PNG}, '"test/2.png" has no class'),
        ({"a.png": PNG, "b.jpg": JPEG}, "give a folder with a subfolder for each"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_data_set_is_refused(planner, tmp_path, files, complaint):
    write_files(tmp_path, files)
    assert complaint in planner.refusal(tmp_path)


def test_no_damaged_picture_harms_the_worker(planner, tmp_path):
    write_folders(tmp_path, *pictures(8, classes=2, size=8))
    (exif := Image.Exif())[0x0112] = 6
    sound = [encoded_as(photo(12, 9), kind, exif=exif) for kind in ("PNG", "JPEG")]
    rng = random.Random(0)
    ends = []
    for _ in range(60):
        data = bytearray(rng.choice(sound))
        data[rng.randrange(4, rng.choice([70, len(data)]))] = rng.choice([0, 1, 127, 255])
        (tmp_path / "0/a.png").write_bytes(data[: rng.choice([None, None, rng.randrange(99)])])
        ends += planner.coordinator.do({"kind": PLAN}, spec=planner.spec(tmp_path))
    refusals = [end for end in ends if isinstance(end, str)]
    assert 10 < len(refusals) < 55
    assert all('"0/a.png": is ' in message for message in refusals)


def test_too_many_pixels_are_refused_before_all_are_decoded(planner, tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/0.png").write_bytes(encoded_as(Image.new("L", (512, 512)), "PNG"))
    for number in range(1, 1400):
        os.link(tmp_path / "0/0.png", tmp_path / f"0/{number}.png")
    (tmp_path / "0/last.png").write_bytes(b"")
    assert "take over 1000 MiB" in planner.refusal(tmp_path, images={"size": 512})


@pytest.mark.parametrize("pack", [b"", b"a.png", b"a.png\0-1\0", b"a.png\0%d\0abc" % 4])
def test_a_malformed_pack_of_files_is_refused(planner, pack):
    files = [{"name": "/pack", "digest": planner.coordinator.store(pack)}]
    images = {"files": [{"path": "photos", "folder": True, "files": files}]}
    assert '"photos" has a malformed upload' in planner.refusal(images=images)
