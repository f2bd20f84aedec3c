//! Linking: a symbol gets its address when a function that names it is decoded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Device, Fault, Result};

use crate::Library;
use crate::decode::decode;
use crate::op::Function;
use crate::run::spaces::{DYNAMIC_SHARED, FUNCTIONS, SharedMemory};
use crate::syntax::{Declaration, Linkage, Literal, Module, Space, Tokens, Type};

/// A context of the driver, which holds the variables of its modules.
pub trait Context: Device {
    /// Allocates zeroed memory for a module's variable, at an address that the CPU can use too.
    fn allocate_variable(&self, bytes: usize) -> Result<usize>;

    /// Undoes [`Context::allocate_variable`].
    fn free_variable(&self, address: usize);
}

/// A [`Library`] in one context, which has its own copy of each variable.
pub struct Program {
    linker: Mutex<Linker>,
    pub(crate) device: Arc<dyn Context>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub space: Space,
    /// Its address in that space.
    pub address: u64,
    pub bytes: usize,
}

struct Callee {
    name: String,
    /// The module with its body, if that is known without a search.
    module: Option<usize>,
    decoded: Option<Arc<Function>>,
}

struct Linker {
    library: Arc<Library>,
    device: Arc<dyn Context>,
    /// A private symbol has its module in its key.
    symbols: HashMap<(Option<usize>, String), Symbol>,
    functions: Vec<Callee>,
    /// The size of each variable in shared memory, by its number.
    shared_sizes: Vec<usize>,
    allocations: Vec<usize>,
}

impl Program {
    /// Nothing is unpacked or allocated yet.
    pub fn new(library: Arc<Library>, device: Arc<dyn Context>) -> Self {
        let (symbols, functions, shared_sizes, allocations) = Default::default();
        let linker =
            Linker { library, device: device.clone(), symbols, functions, shared_sizes, allocations };
        Self { linker: Mutex::new(linker), device }
    }

    /// Whether there is a kernel or function with this symbol.
    pub fn has_function(&self, name: &str) -> Result<bool> {
        Ok(self.lock().find(name, true)?.is_some())
    }

    /// The address and size of a variable in global or constant memory.
    pub fn variable(&self, name: &str) -> Result<Option<(usize, usize)>> {
        let symbol = self.lock().find(name, false)?.filter(|symbol| symbol.space == Space::Global);
        Ok(symbol.map(|symbol| (symbol.address as usize, symbol.bytes)))
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<Arc<Function>> {
        let symbol = self.lock().find(name, true)?.ok_or_else(|| undefined(name))?;
        let kernel = Some(self.decoded(symbol.address)?).filter(|function| function.is_kernel);
        kernel.ok_or_else(|| Fault::unsupported(format!("{name} is a device function, and not a kernel")))
    }

    /// The function that a call of `address` runs.
    pub(crate) fn function_at(&self, address: u64) -> Result<Arc<Function>> {
        match self.decoded(address)? {
            kernel if kernel.is_kernel => Err(Fault::new(
                KernelFaultKind::Trap,
                format!("called the kernel {} as a function", kernel.symbol),
            )),
            function => Ok(function),
        }
    }

    fn decoded(&self, address: u64) -> Result<Arc<Function>> {
        let mut linker = self.lock();
        let number = address.wrapping_sub(FUNCTIONS) as usize;
        let Some(Callee { name, module, decoded }) = linker.functions.get(number) else {
            return Err(Fault::new(
                KernelFaultKind::Trap,
                format!("called {address:#x}, which is no function"),
            ));
        };
        if let Some(function) = decoded {
            return Ok(function.clone());
        }
        let name = name.clone();
        let home = if module.is_some() { *module } else { linker.library.find(&name, true)? };
        let home = home.ok_or_else(|| undefined(&name))?;
        let module = linker.library.module(home)?;
        let body = module.item(&name).filter(|item| item.linkage != Linkage::External);
        let tokens = module.tokens(body.ok_or_else(|| undefined(&name))?);
        let function =
            Arc::new(decode(tokens, ModuleLinker { linker: &mut linker, number: home, module: &module })?);
        linker.functions[number].decoded = Some(function.clone());
        Ok(function)
    }

    pub(crate) fn shared_size(&self, variable: usize) -> Option<usize> {
        self.lock().shared_sizes.get(variable).copied()
    }

    fn lock(&self) -> MutexGuard<'_, Linker> {
        self.linker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Linker {
    fn find(&mut self, name: &str, is_function: bool) -> Result<Option<Symbol>> {
        let Some(number) = self.library.find(name, is_function)? else {
            return Ok(None);
        };
        let module = &self.library.module(number)?;
        match module.item(name) {
            Some(item) if item.is_function == is_function && item.linkage != Linkage::External => {
                ModuleLinker { linker: self, number, module }.resolve(name)
            }
            _ => Ok(None),
        }
    }
}

/// The linker, as one module sees it.
pub(crate) struct ModuleLinker<'a> {
    linker: &'a mut Linker,
    number: usize,
    module: &'a Module,
}

impl ModuleLinker<'_> {
    pub fn resolve(&mut self, name: &str) -> Result<Option<Symbol>> {
        let Some(item) = self.module.item(name) else {
            return Ok(None);
        };
        let key = ((item.linkage == Linkage::Private).then_some(self.number), name.to_owned());
        if let Some(&symbol) = self.linker.symbols.get(&key) {
            return Ok(Some(symbol));
        }
        let is_external = item.linkage == Linkage::External;
        if item.is_function {
            let functions = &mut self.linker.functions;
            let symbol =
                Symbol { space: Space::Global, address: FUNCTIONS + functions.len() as u64, bytes: 0 };
            let module = (!is_external).then_some(self.number);
            functions.push(Callee { name: name.to_owned(), module, decoded: None });
            self.linker.symbols.insert(key, symbol);
            return Ok(Some(symbol));
        }
        let mut tokens = self.module.tokens(item);
        let Declaration { space, element, bytes, .. } = Declaration::parse(&mut tokens)?;
        let symbol = match (space, bytes) {
            (Space::Shared, _) => self.allocate_shared(bytes)?,
            (Space::Global, _) if is_external => return self.linker.find(name, false),
            (Space::Global, Some(bytes)) => {
                let address = self.linker.device.allocate_variable(bytes.max(1))?;
                self.linker.allocations.push(address);
                Symbol { space, address: address as u64, bytes }
            }
            _ => return Err(tokens.unexpected()),
        };
        // This comes first, since a variable can hold its own address.
        self.linker.symbols.insert(key.clone(), symbol);
        if space == Space::Global && tokens.eat("=") {
            let contents = self.initial_value(&mut tokens, element).inspect_err(|_| {
                self.linker.symbols.remove(&key);
            })?;
            // SAFETY: the allocation has that many bytes, and no kernel knows it yet.
            unsafe {
                (symbol.address as *mut u8).copy_from(contents.as_ptr(), contents.len().min(symbol.bytes))
            };
        }
        Ok(Some(symbol))
    }

    /// A variable in shared memory. One with no size is the launch's dynamic shared memory.
    pub fn allocate_shared(&mut self, bytes: Option<usize>) -> Result<Symbol> {
        let Some(bytes) = bytes else {
            return Ok(Symbol { space: Space::Shared, address: DYNAMIC_SHARED, bytes: 0 });
        };
        let address = SharedMemory::address_of(self.linker.shared_sizes.len(), bytes)?;
        self.linker.shared_sizes.push(bytes);
        Ok(Symbol { space: Space::Shared, address, bytes })
    }

    fn initial_value(&mut self, tokens: &mut Tokens, element: Type) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        while !tokens.eat(";") {
            if tokens.eat("{") || tokens.eat("}") || tokens.eat(",") {
                continue;
            }
            let mut value = if Literal::is_next(tokens) {
                Literal::parse(tokens)?.bits(element)
            } else {
                self.address(tokens)?
            };
            // `0xFF00(name)` is one byte of an address.
            if tokens.eat("(") {
                value = (self.address(tokens)? & value).unbounded_shr(value.trailing_zeros());
                tokens.expect(")")?;
            }
            contents.extend(&value.to_le_bytes()[..element.bytes()]);
        }
        Ok(contents)
    }

    fn address(&mut self, tokens: &mut Tokens) -> Result<u64> {
        let in_parentheses = tokens.eat("generic") && tokens.eat("(");
        let name = tokens.name()?;
        let symbol = self.resolve(name)?.ok_or_else(|| undefined(name))?;
        if in_parentheses {
            tokens.expect(")")?;
        }
        Ok(symbol.address.wrapping_add(Literal::parse_offset(tokens)?))
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        self.allocations.iter().for_each(|&address| self.device.free_variable(address));
    }
}

fn undefined(name: &str) -> Fault {
    Fault::unsupported(format!("no PTX module defines {name}"))
}
