//! What a GPU's inline assembly does, judged by the instructions in its text.
//!
//! Its attributes prove nothing. clang gives `memory(none)` to any statement that is not volatile and has no
//! memory clobber, and much real code loads and stores that way. The names are those of NVIDIA's *PTX ISA* and of
//! LLVM's AMDGPU assembler.

use crate::{Arch, Attributes, Flags, Memory, ModRef};

bitflags::bitflags! {
    /// What inline assembly does besides computing its results from its operands.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Assembly: u8 {
        /// It reads memory.
        const READS = 1;
        /// It writes memory.
        const WRITES = 2;
        /// It orders memory against other threads.
        const ORDERS = 4;
        /// It reads a register that differs from thread to thread, or from moment to moment.
        const ASKS_THREAD = 8;
        /// It waits for other threads, or exchanges values with them.
        const CONVERGES = 16;
        /// It was not recognised, so it may also call any function. It comes with all other flags.
        const UNKNOWN = 32;
    }
}

const PURE: Assembly = Assembly::empty();
const UPDATES: Assembly = Assembly::READS.union(Assembly::WRITES).union(Assembly::ORDERS);
const WAITS: Assembly = UPDATES.union(Assembly::CONVERGES);

/// PTX's opcodes, up to the first dot.
const PTX: &[(&str, Assembly)] = &[
    (
        "abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma fns isspacep \
         lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf shl \
         shr sin slct sqrt sub subc szext tanh testp xor vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 \
         vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4",
        PURE,
    ),
    ("ld ldu prefetch prefetchu", Assembly::READS),
    ("st", Assembly::WRITES),
    ("atom red fence membar nanosleep", UPDATES),
    ("activemask match mma redux shfl vote", Assembly::CONVERGES),
    ("bar barrier", WAITS),
];

/// The qualifiers with which a PTX load or store is more than a plain one.
const PTX_ORDERINGS: &str = "acquire async mmio relaxed release volatile";
/// The special registers that are the same for a whole block, less their axes.
const PTX_UNIFORM: &str =
    "%ctaid %dynamic_smem_size %gridid %nctaid %nsmid %ntid %nwarpid %total_smem_size WARP_SZ";
const PTX_VARYING: &str = "%clock %clock64 %globaltimer %laneid %lanemask_eq %lanemask_ge %lanemask_gt %lanemask_le \
    %lanemask_lt %smid %tid %warpid";

/// The starts of AMD's mnemonics. The first that fits counts.
const GCN: &[(&str, Assembly)] = &[
    ("v_mbcnt_ s_memtime s_memrealtime s_getreg_", Assembly::ASKS_THREAD),
    (
        "v_readlane_ v_readfirstlane_ v_permlane ds_bpermute_ ds_permute_ ds_swizzle_ v_mfma_ v_wmma_",
        Assembly::CONVERGES,
    ),
    (
        "s_nop s_waitcnt v_nop v_add v_alignb v_and v_ashr v_bcnt_ v_bfe_ v_bfi_ v_bfrev_ v_ceil_ v_cos_ v_cvt_ v_div_ \
         v_dot v_exp_ v_ffb v_floor_ v_fma v_fract_ v_frexp_ v_ldexp_ v_log_ v_lshl v_lshr v_mac_ v_mad v_max v_med3_ \
         v_min v_mov_ v_mul_ v_not_ v_or v_perm_ v_pk_ v_rcp_ v_rndne_ v_rsq_ v_sad_ v_sin_ v_sqrt_ v_sub v_trunc_ v_xor",
        PURE,
    ),
    ("global_load_lds_", Assembly::all()),
    ("flat_load_ global_load_ ds_read ds_load_ s_load_", Assembly::READS),
    ("flat_store_ global_store_ ds_write ds_store_", Assembly::WRITES),
    ("flat_atomic_ global_atomic_ s_sleep", UPDATES),
    ("s_barrier", WAITS),
];

/// The words that may stand among the operands of AMD's instructions.
const GCN_OPERANDS: &[(&str, Assembly)] = &[
    (
        "abs clamp div mul neg neg_hi neg_lo off offset offset0 offset1 op_sel op_sel_hi nt slc expcnt lgkmcnt vmcnt",
        PURE,
    ),
    ("dlc glc sc0 sc1", Assembly::ORDERS),
    ("bank_mask bound_ctrl quad_perm row_bcast row_mask row_ror row_shl row_shr", Assembly::CONVERGES),
];

fn has(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// What the first row with a fitting word says.
fn find(table: &[(&str, Assembly)], fits: impl Fn(&str) -> bool) -> Assembly {
    table.iter().find(|row| row.0.split_whitespace().any(&fits)).map_or(Assembly::all(), |row| row.1)
}

/// The names among some operands. `$0` and `${0:x}` are the statement's own, and `.x` is part of a vector.
fn names(operands: &str) -> impl Iterator<Item = &str> {
    let words = operands.split(|c: char| !c.is_ascii_alphanumeric() && !"_%$.".contains(c));
    let names = words.filter_map(|word| word.split('.').next());
    names.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic() || "_%".contains(c)))
}

/// The lines of some text, each up to the start of its comment.
fn uncommented<'t>(text: &'t str, start: &'static str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| line.split(start).next())
}

fn ptx(text: &str) -> Assembly {
    let text = uncommented(text, "//").collect::<Vec<_>>().join(" ");
    let (mut all, mut registers) = (PURE, Vec::new());
    for statement in text.split(';') {
        let statement = statement.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c));
        // A predicate says whether the instruction runs, which adds nothing to what it may do.
        let statement = statement
            .strip_prefix('@')
            .map_or(statement, |rest| rest.trim_start_matches(|c: char| !c.is_whitespace()).trim_start());
        let is_in_opcode = |c: char| c.is_ascii_alphanumeric() || "_.:".contains(c);
        let (opcode, operands) =
            statement.split_at(statement.find(|c| !is_in_opcode(c)).unwrap_or(statement.len()));
        if opcode.starts_with(".reg") {
            registers.extend(names(operands));
        } else if !statement.is_empty() {
            let name = opcode.split('.').next().unwrap_or(opcode);
            all |= find(PTX, |known| known == name);
            if opcode.split('.').any(|qualifier| has(PTX_ORDERINGS, qualifier)) {
                all |= UPDATES;
            }
            // `.reg .b32 r<4>` declares r0 to r3. Any other name may be that of a variable or a function.
            let is_own = |name: &str| {
                registers.contains(&name)
                    || registers.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()))
            };
            for name in
                names(operands).filter(|&name| name != "_" && !is_own(name) && !has(PTX_UNIFORM, name))
            {
                all |= if has(PTX_VARYING, name) { Assembly::ASKS_THREAD } else { Assembly::all() };
            }
        }
    }
    all
}

fn gcn(text: &str) -> Assembly {
    let lines = uncommented(text, ";").flat_map(|line| uncommented(line, "//"));
    let instruction = |line: &str| {
        let (mnemonic, operands) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A register that the text names, such as `exec` or `v0`, is state that the call does not show.
        let operands = names(operands).map(|name| find(GCN_OPERANDS, |known| known == name));
        find(GCN, |start| mnemonic.starts_with(start)) | operands.collect()
    };
    lines.map(str::trim).filter(|line| !line.is_empty()).map(instruction).collect()
}

impl Assembly {
    /// What a statement with this text does. A CPU's is not examined.
    pub fn of(arch: Arch, text: &str) -> Assembly {
        match arch {
            Arch::Nvptx => ptx(text),
            Arch::Amdgcn => gcn(text),
            Arch::Other => Assembly::all(),
        }
    }

    /// A statement's function attributes, less what they promise and its text does not keep.
    #[must_use]
    pub fn correct(self, stated: &Attributes) -> Attributes {
        let access = if self.contains(Assembly::ORDERS) {
            ModRef::all()
        } else {
            ModRef::from_bits_truncate(self.bits())
        };
        let mut flags = stated.flags;
        if self.intersects(Assembly::ORDERS | Assembly::CONVERGES) {
            flags -= Flags::NOSYNC | Flags::NOFREE | Flags::SPECULATABLE;
        }
        if self.contains(Assembly::CONVERGES) {
            flags |= Flags::CONVERGENT;
        }
        Attributes { flags, memory: stated.memory | Memory::everywhere(access), ..stated.clone() }
    }
}
