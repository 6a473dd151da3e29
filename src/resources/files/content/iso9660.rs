//! Writes an ISO 9660 image with a few files in its root. Joliet carries their real names. Nothing depends on the clock.

const SECTOR: usize = 2048;
/// After the system area, two volume descriptors and their terminator.
const FIRST_TREE_SECTOR: usize = 19;
/// A path table in each byte order, and the root directory.
const TREE_SECTORS: usize = 3;
/// Readers look ahead, and fail on an image that ends too soon.
const PADDING_SECTORS: usize = 16;
/// The first second of the year 2000, in UTC.
const RECORD_DATE: [u8; 7] = [100, 1, 1, 0, 0, 0, 0];
const VOLUME_DATE: &[u8; 17] = b"2000010100000000\0";
const NO_DATE: &[u8; 17] = b"0000000000000000\0";

/// The two directory trees, which point at the same data.
#[derive(Clone, Copy, PartialEq)]
enum Tree {
    Primary,
    Joliet,
}

struct Extent {
    sector: usize,
    bytes: usize,
}

/// `files` are sorted by name, and few enough for one sector of directory. Names are short and in ASCII.
pub fn image(label: &str, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut image = vec![0; (FIRST_TREE_SECTOR + 2 * TREE_SECTORS) * SECTOR];
    let mut entries = Vec::new();
    for (name, content) in files {
        entries.push((*name, Extent { sector: image.len() / SECTOR, bytes: content.len() }));
        image.extend_from_slice(content);
        image.resize(image.len().next_multiple_of(SECTOR), 0);
    }
    image.resize(image.len() + PADDING_SECTORS * SECTOR, 0);
    let sectors = image.len() / SECTOR;
    for (descriptor, tree) in [(16, Tree::Primary), (17, Tree::Joliet)] {
        let (tables, root) = (tree.first_sector(), tree.root().sector);
        put(&mut image, descriptor * SECTOR, &tree.descriptor(label, sectors));
        put(&mut image, tables * SECTOR, &[&[1, 0][..], &(root as u32).to_le_bytes(), &[1, 0]].concat());
        put(&mut image, (tables + 1) * SECTOR, &[&[1, 0][..], &(root as u32).to_be_bytes(), &[0, 1]].concat());
        put(&mut image, root * SECTOR, &tree.directory(&entries));
    }
    put(&mut image, 18 * SECTOR, b"\xffCD001\x01");
    image
}

impl Tree {
    fn first_sector(self) -> usize {
        FIRST_TREE_SECTOR + if self == Self::Joliet { TREE_SECTORS } else { 0 }
    }

    fn root(self) -> Extent {
        Extent { sector: self.first_sector() + 2, bytes: SECTOR }
    }

    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Primary => text.as_bytes().to_vec(),
            Self::Joliet => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn padded(self, text: &str, bytes: usize) -> Vec<u8> {
        let mut field = self.encode(&format!("{text:bytes$}"));
        field.truncate(bytes);
        field
    }

    fn directory(self, files: &[(&str, Extent)]) -> Vec<u8> {
        let mut directory = [record(&[0], &self.root(), true), record(&[1], &self.root(), true)].concat();
        for (name, extent) in files {
            let plain = format!("{}.;1", name.to_uppercase().replace('-', "_"));
            directory.extend(record(&self.encode(if self == Self::Joliet { name } else { &plain }), extent, false));
        }
        directory
    }

    /// The offsets are those of ECMA-119, section 8.4.
    fn descriptor(self, label: &str, sectors: usize) -> Vec<u8> {
        const PATH_TABLE_BYTES: usize = 10;
        let (kind, escapes): (u8, &[u8]) = if self == Self::Joliet { (2, b"%/E") } else { (1, b"") };
        let tables = self.first_sector() as u32;
        let fields: [(usize, &[u8]); 15] = [
            (0, &[kind]),
            (1, b"CD001\x01"),
            (8, &self.padded("", 32)),
            (40, &self.padded(label, 32)),
            (80, &both_orders(sectors)),
            (88, escapes),
            // One volume of one, with blocks of 2048 bytes.
            (120, &[1, 0, 0, 1, 1, 0, 0, 1, 0, 8, 8, 0]),
            (132, &both_orders(PATH_TABLE_BYTES)),
            (140, &tables.to_le_bytes()),
            (148, &(tables + 1).to_be_bytes()),
            (156, &record(&[0], &self.root(), true)),
            (190, &self.padded("", 4 * 128)),
            (702, &self.padded("", 37).repeat(3)),
            (813, &[*VOLUME_DATE, *VOLUME_DATE, *NO_DATE, *NO_DATE].concat()),
            (881, &[1]),
        ];
        let mut descriptor = vec![0; SECTOR];
        fields.into_iter().for_each(|(offset, bytes)| put(&mut descriptor, offset, bytes));
        descriptor
    }
}

fn record(name: &[u8], extent: &Extent, is_directory: bool) -> Vec<u8> {
    let length = (33 + name.len()).next_multiple_of(2);
    let flags = if is_directory { 2 } else { 0 };
    let place = [both_orders(extent.sector), both_orders(extent.bytes)].concat();
    let mut record =
        [&[length as u8, 0][..], &place, &RECORD_DATE, &[flags, 0, 0, 1, 0, 0, 1, name.len() as u8], name].concat();
    record.resize(length, 0);
    record
}

fn both_orders(number: usize) -> Vec<u8> {
    [(number as u32).to_le_bytes(), (number as u32).to_be_bytes()].concat()
}

fn put(target: &mut [u8], offset: usize, bytes: &[u8]) {
    target[offset..offset + bytes.len()].copy_from_slice(bytes);
}
