//! The data of `nccl_collectives`: whether it would show a wrong reduction, and whether any order gives its result.

#[allow(dead_code, reason = "only the ranks use some of it")]
#[path = "../../../harness/stacks/nccl/rank/data.rs"]
mod of_ranks;

use std::collections::BTreeSet;

use of_ranks::{Data, Format};
use rankle::workload::{CclOperator, CclType};
use rstest::rstest;

const COUNT: usize = 200;

fn data(data_type: CclType, operator: CclOperator, ranks: u32) -> Data {
    Data { key: 1, ranks, format: Format::of(data_type), operator: Some(operator) }
}

/// The value of a finite floating-point element, by the definition of IEEE 754.
fn decode(format: Format, bits: u64) -> f64 {
    let Format::Float { exponent_bits, fraction_bits } = format else { panic!("it is an integer") };
    let fraction = (bits % (1 << fraction_bits)) as f64 / (1_u64 << fraction_bits) as f64;
    let (exponent, bias) =
        (((bits >> fraction_bits) % (1 << exponent_bits)) as i32, (1 << (exponent_bits - 1)) - 1);
    let size = (fraction + f64::from(exponent.min(1))) * 2_f64.powi(exponent.max(1) - bias);
    if bits >> (exponent_bits + fraction_bits) == 0 { size } else { -size }
}

#[rstest]
#[case(CclType::Double, -0.1, (-0.1_f64).to_bits())]
#[case(CclType::Float, 1234.5, 1234.5_f32.to_bits().into())]
#[case(CclType::Half, 65_504.0, 0x7bff)]
#[case(CclType::Half, -0.0, 0x8000)]
#[case(CclType::Bfloat16, -3.0, 0xc040)]
#[case(CclType::Fp8E4m3, 448.0, 0x7e)]
#[case::subnormal(CclType::Fp8E4m3, 3.0 / 512.0, 0x03)]
#[case(CclType::Fp8E5m2, 57_344.0, 0x7b)]
fn a_number_has_the_bits_of_its_format(#[case] data_type: CclType, #[case] number: f64, #[case] bits: u64) {
    assert_eq!(data(data_type, CclOperator::Sum, 2).encode(number), bits);
}

#[rstest]
fn no_partial_result_of_floats_is_rounded(#[values(1, 2, 3, 4, 32)] ranks: u32) {
    let floats = CclType::ALL.iter().filter(|it| matches!(Format::of(**it), Format::Float { .. }));
    let all = floats.flat_map(|&it| {
        CclOperator::ALL.iter().map(move |&operator| (it, operator, data(it, operator, ranks)))
    });
    for (data_type, operator, data) in all.filter(|(.., data)| data.is_exact()) {
        let value = |bits| decode(data.format, bits);
        let rounded = |number| value(data.encode(number));
        for index in 0..COUNT {
            // Like a ring, this starts at another rank for each element.
            let order = (0..ranks).map(|step| (step + index as u32) % ranks);
            let terms = order.map(|rank| match (operator, value(data.term(rank, index))) {
                (CclOperator::Avg, term) => rounded(term * rounded(1.0 / f64::from(ranks))),
                (CclOperator::Premulsum, term) => rounded(term * value(data.scalar(rank))),
                (_, term) => term,
            });
            let result = terms.reduce(|one, other| match operator {
                CclOperator::Prod => rounded(one * other),
                CclOperator::Max => one.max(other),
                CclOperator::Min => one.min(other),
                _ => rounded(one + other),
            });
            assert_eq!(result, Some(value(data.reduced(index))), "{operator} of {data_type} at {index}");
        }
    }
}

#[rstest]
fn a_result_tells_its_operator_its_ranks_and_its_place(#[values(2, 4)] ranks: u32) {
    for &data_type in CclType::ALL {
        let unused = 64 - 8 * Format::of(data_type).bytes();
        let series =
            |element: &dyn Fn(usize) -> u64| Vec::from_iter((0..COUNT).map(|it| element(it) << unused));
        let mut seen = BTreeSet::new();
        for &operator in CclOperator::ALL {
            let data = data(data_type, operator, ranks);
            assert!(seen.insert(series(&|index| data.reduced(index))), "{operator} of {data_type}");
            assert!(seen.insert(series(&|index| data.reduced(index + 1))), "{operator} of {data_type}");
            let terms = BTreeSet::from_iter((0..ranks).map(|rank| series(&|index| data.term(rank, index))));
            assert!(terms.len() == ranks as usize && terms.is_disjoint(&seen), "{operator} of {data_type}");
        }
    }
}

#[rstest]
#[case(CclType::Int8, CclType::Uint8)]
#[case(CclType::Int64, CclType::Uint64)]
fn the_same_bits_have_another_maximum_with_a_sign(#[case] signed: CclType, #[case] unsigned: CclType) {
    let [signed, unsigned] = [signed, unsigned].map(|it| data(it, CclOperator::Max, 2));
    assert!((0..COUNT).all(|index| signed.term(1, index) as u8 == unsigned.term(1, index) as u8));
    assert!((0..COUNT).any(|index| signed.reduced(index) as u8 != unsigned.reduced(index) as u8));
}
