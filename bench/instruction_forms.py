"""Blocks of x86 vector and bit instructions, for holding `predict` to `measure`.

They are written apart from `kernwright calibrate`, with other registers, constants and counts.
"""

import random
from collections.abc import Iterator

# Operands in AT&T's order. d is the destination, a and b are sources, and i is a constant.
# Capitals are general registers, k is a mask, and x or y before a letter fixes a vector's width.
VECTOR = {
    "a,b,d": """vaddps vaddpd vsubps vmulps vmulpd vdivps vdivpd vminps vmaxpd vandps vandnpd vxorps
        vpaddb vpaddd vpaddq vpsubw vpaddsw vpaddusb vpsubusw vpavgb vpavgw vpminsd vpmaxub vpminsq
        vpmullw vpmulhw vpmulhrsw vpmulld vpmullq vpmuludq vpmuldq vpmaddwd vpmaddubsw vpsadbw
        vpandd vporq vpshufb vpermilps vpermb vpermw vpermd vpermpd vpermt2d vpermi2b vpermt2w
        vunpcklps vunpckhpd vpunpcklbw vpunpckhqdq vpackssdw vpackuswb vpsllvd vpsrlvq vpsravw
        vprolvd vfmadd231ps vfmadd132pd vfnmadd213ps vfmaddsub231ps vscalefps vpdpbusd vpdpwssd
        vdpbf16ps vpmadd52luq vaesenc vaesdeclast vgf2p8mulb vpmultishiftqb vpshldvd vcvtne2ps2bf16
        vhaddps vphaddw vphsubd vaddsubps vpsignb vpcmpeqb vpcmpgtq""",
    "a,d": """vsqrtps vsqrtpd vrcp14ps vrsqrt14pd vrcpps vcvtdq2ps vcvtps2dq vcvttps2udq vcvtqq2pd
        vgetexpps vpabsb vpabsd vplzcntd vpopcntb vpopcntq vpconflictd vmovddup vmovshdup
        vpcompressd vpexpandd vpcompressb vpexpandw vphminposuw vaesimc""",
    "i,a,b,d": """vshufps vpalignr valignd vpternlogd vpclmulqdq vgf2p8affineqb vdbpsadbw vrangeps
        vfixupimmps vpshldw vshuff32x4 vblendps vpblendw vpblendd vperm2f128 vmpsadbw vdpps vcmpps
        vinsertps""",
    "i,a,d": """vpshufd vpshuflw vpermq vpermilpd vpslld vpsraw vpsrlq vprold vpslldq vroundps
        vrndscalepd vreduceps vgetmantps""",
    "xa,d": "vbroadcastss vpbroadcastb vpbroadcastq vpmovzxbq vpmovsxbd vpmovzxwd vcvtps2pd",
    "ya,d": "vpmovzxbw vpmovsxdq vcvtph2ps vcvtdq2pd",
    "a,xd": "vpmovdb vpmovqw vpmovusdb vcvtpd2ps",
    "i,a,xd": "vextractf128 vextracti32x4",
    "i,xa,b,d": "vinsertf128 vinserti32x4",
    "a,b,k": "vpcmpeqd vpcmpgtb vptestmd vpshufbitqmb",
    "i,a,b,k": "vcmpps vpcmpuw",
    "a,k": "vpmovb2m vpmovd2m",
    "a,b": "vptest vtestps",
    "a,D": "vpmovmskb vmovmskps vcvttsd2si vmovq",
    "i,a,D": "vpextrq vpextrb",
}
BITS = {
    "A,D": "popcnt lzcnt tzcnt bsf bsr blsi blsr blsmsk crc32 imul bt btc adcx",
    "A,B,D": "andn bextr bzhi pdep pext sarx shlx shrx",
    "i,A,D": "rorx shld shrd",
    "i,D": "rol shl sar bts",
    "D": "bswap not",
}
DESTINATIONS = ["r8", "r9", "r10", "r11", "r12", "r13", "r14", "rbx", "rcx", "rdx", "rax", "rbp"]
COPIES = len(DESTINATIONS)


class Form:
    def __init__(self, mnemonic: str, shape: str, width: str, variant: str = "") -> None:
        self.mnemonic, self.shape, self.width = mnemonic, shape.split(","), width
        self.variant = variant

    def spell(self, destination: int, source: int | None = None) -> str:
        """`source` is the destination that its first source reads, if any."""
        words = []
        for operand in self.shape:
            width, role = operand[:-1] or self.width, operand[-1]
            fed = source is not None and role in "aA"
            number = {"a": 14, "b": 15}.get(role, destination) if not fed else source
            if role == "i":
                words.append("$1")
            elif role == "k":
                words.append(f"%k{2 + destination % 6}")
            elif role in "aA" and self.variant == "memory":
                words.append(f"{64 * destination}(%rsi)")
            elif role.isupper():
                general = {"A": "rdi", "B": "r15"}.get(role) if not fed else None
                words.append(f"%{general or DESTINATIONS[number or 0]}")
            else:
                words.append(f"%{width}mm{number}")
        masked = "{%k1}{z}" if self.variant == "masked" else ""
        return f"{self.mnemonic} {', '.join(words)}{masked}\n"

    def independent(self) -> str:
        return "".join(self.spell(i) for i in range(COPIES))

    def chained(self) -> str:
        return self.spell(0, 1) + self.spell(1, 0)


def candidates() -> Iterator[Form]:
    """Many do not exist, or not on this CPU. Running them tells which."""
    for shape, names in VECTOR.items():
        for mnemonic in names.split():
            for width in "xyz":
                for variant in ("", "memory", "masked"):
                    yield Form(mnemonic, shape, width, variant)
    for shape, names in BITS.items():
        for mnemonic in names.split():
            yield Form(mnemonic, shape, "")


def mix(forms: list[Form], chance: random.Random) -> str:
    """Five forms by turns, twice over, with ten destinations."""
    chosen = chance.sample(forms, 5)
    return "".join(form.spell(i) for i, form in enumerate(chosen * 2))
