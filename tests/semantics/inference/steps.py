"""Steps that no template of the generator gives: `premise; premise => conclusion`."""

STEPS = [
    (name, step.split(" => ")[0].split("; "), step.split(" => ")[1])
    for name, steps in {
        "ARG-SUB": [
            "a trout is a kind of fish; a fish has gills => a trout has gills",
            "wet sand is a kind of sand; sand fills the pit => wet sand fills the pit",
            "the hub is the middle of a wheel; spokes join the hub => spokes join the middle",
        ],
        "PRED-SUB": ["roots absorb water; to absorb means to take in => roots take in water"],
        "FRAME-SUB": [
            "rusting needs damp air; air is damp near the sea => rusting occurs near the sea",
            "bees try to make honey; to make honey requires gathering nectar"
            " => bees try to gather nectar",
        ],
        "COND-FRAME": [
            "if a thing is metal then it conducts; tin is metal => tin conducts",
            "a pond freezes if the air is cold; the air is cold tonight => a pond freezes tonight",
        ],
        "ARG-INS": [
            "a bat is a mammal; a bat flies => a bat is a mammal that flies",
            "sea ice is a kind of ice; sea ice drifts => sea ice is a kind of ice that drifts",
        ],
        "FRAME-CONJ": [
            "ice is solid; steam is gas => ice is solid and steam is gas",
            "bees visit flowers; moths visit flowers => bees and moths visit flowers",
        ],
        "ARG/PRED-GEN": ["a bird has feathers; a wren has feathers => a wren is a kind of bird"],
        "ARG-SUB-PROP": [
            "a pane is made of glass; glass is clear => a pane is clear",
            "a gold ring is made of gold; gold is a conductor => a gold ring is a conductor",
        ],
        "EXAMPLE": [
            "camouflage hides animals; white fur hides hares"
            " => an example of camouflage is white fur hiding hares"
        ],
        "IFT": [
            "seeds need water; drought removes water => if there is drought then seeds cannot grow"
        ],
        "UNK": [
            "a bat is a mammal; a bat flies => a bat flies",
            "a bat is a mammal; a bat flies => granite forms deep underground",
            "a bat is a mammal; ice is solid => a bat is a kind of mammal",
            "a bat is a mammal; a bat flies => if if if the the the",
        ],
    }.items()
    for step in steps
]
