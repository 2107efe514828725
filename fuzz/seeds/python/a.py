import argparse, copy, os.path as p
_base_ = {"model": {"n": 3}}
def f(a, b=2, *c, **k):
    return [a * i // b for i in range(3) if i != 1][::-1]
class C:
    names = "a b".split() + [f"{1}", "%d" % 2, "{}".format(3)]
d = dict(copy.deepcopy(_base_), n=len(C.names))
for i, (k, v) in enumerate(d.items()):
    if g(k):
        d.update({k: f(i)})
q = argparse.ArgumentParser()
q.add_argument("--n", type=int, default=1)
x = p.join("a", str(q.parse_args().n))
