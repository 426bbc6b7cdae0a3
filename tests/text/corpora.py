"""Small files in the formats of the published text datasets."""

import gzip

from tests.utils.serving import tarred, zipped

HOUSING = "\n".join(" ".join(f"{(r * r + c) % 7 + r:6.2f}" for c in range(14)) for r in range(5))
PTB, CONLL = "./simple-examples/data/ptb", "conll05st-release/test.wsj"
PAIRS = "a dog runs\tein Hund läuft\nno tab\na cat\teine Katze läuft\n".encode()
PROPS = b"- (A0* *\n- *) (A1*)\nsay (V*) *\n- (A1* *\ngo * (V*)\n- *) *\n\n-\n\n"

FILES = {
    "housing.data": HOUSING.encode(),
    "imdb.tgz": tarred(
        {
            "aclImdb/train/neg/0_1.txt": b"Bad, bad film.\n",
            "aclImdb/train/pos/1_9.txt": b"A good film<br />isn't bad",
            "aclImdb/train/unsup/2_0.txt": b"a a a a",
            "aclImdb/test/pos/3_8.txt": b"GOOD fun",
        }
    ),
    "ptb.tgz": tarred(
        {
            f"{PTB}.train.txt": b" the cat sat \n the <unk> \n",
            f"{PTB}.valid.txt": b" cat <unk> the the the \n",
            f"{PTB}.test.txt": b" a cat \n",
        }
    ),
    "ml.zip": zipped(
        {
            "ml-1m/movies.dat": b"1::Toy Story (1995)::Comedy|Action\n7::Caf\xe9 (2000)::Drama\n",
            "ml-1m/users.dat": b"1::F::1::10::48067\n2::M::56::16::70072\n",
            "ml-1m/ratings.dat": b"1::1::5::9\n2::7::3::9\n1::7::1::9\n2::1::4::9\n",
        }
    ),
    "conll.tgz": tarred(
        {
            f"{CONLL}/words/test.wsj.words.gz": gzip.compress(
                b"The\nmen\nsaid\nto\ngo\n.\n\nNo\n\n"
            ),
            f"{CONLL}/props/test.wsj.props.gz": gzip.compress(PROPS),
        }
    ),
    "words.txt": b"<unk>\nmen\nsaid\ngo\neos\n",
    "verbs.txt": b"go\nsay\n",
    "tags.txt": b"B-V\nB-A1\nI-A1\nB-A0\nI-A0\nO\n",
    "emb": b"",
    "wmt14.tgz": tarred(
        {
            "wmt14/src.dict": b"<s>\n<e>\n<unk>\na\ndog\ncat\n",
            "wmt14/trg.dict": "<s>\n<e>\n<unk>\nläuft\nein\nHund\n".encode(),
            "wmt14/train/train": PAIRS + b"a " * 79 + b"\ttoo long\n",
            "wmt14/test/test": b"dog\tein\n",
        }
    ),
    "wmt16.tgz": tarred({"wmt16/train": PAIRS, "wmt16/test": b"a bird\tein Vogel\n"}),
}
CONLL_FILES = ["conll.tgz", "words.txt", "verbs.txt", "tags.txt", "emb"]
