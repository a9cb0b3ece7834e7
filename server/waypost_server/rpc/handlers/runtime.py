import asyncio

from waypost_protocol.contracts import Contract
from waypost_protocol.facts import Fact
from waypost_protocol.methods import runtime as methods
from waypost_protocol.methods.session import GetParams
from waypost_protocol.sessions import Effect, Session
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.ADD_CONTRACT)
async def add_contract(caller: Caller, params: methods.AddContractParams) -> Contract:
    return await asyncio.shield(caller.services.sessions.rulebook.add(params.cwd, params.contract))


@handles(methods.REMOVE_CONTRACT)
async def remove_contract(caller: Caller, params: methods.RemoveContractParams) -> Contract:
    rulebook = caller.services.sessions.rulebook
    return await asyncio.shield(rulebook.remove(params.cwd, params.contract_id))


@handles(methods.LIST_CONTRACTS)
async def list_contracts(caller: Caller, params: methods.ProjectParams) -> methods.ContractList:
    rules = await caller.services.sessions.rulebook.at(params.cwd, afresh=True)
    return methods.ContractList(contracts=[t.contract for t in rules.terms], warning=rules.warning)


@handles(methods.SET_FACT)
async def set_fact(caller: Caller, params: methods.SetFactParams) -> Fact:
    oversight = caller.services.sessions.oversight
    return await asyncio.shield(oversight.set_fact(params, caller.role, caller.env))


@handles(methods.LIST_FACTS)
async def list_facts(caller: Caller, params: GetParams) -> methods.FactList:
    oversight = caller.services.sessions.oversight
    return methods.FactList(facts=await oversight.facts(await oversight.meant(params)))


@handles(methods.GET_PROGRESS)
async def get_progress(caller: Caller, params: GetParams) -> methods.ProgressReport:
    oversight = caller.services.sessions.oversight
    return await oversight.progress(await oversight.meant(params))


@handles(methods.SETTLE)
async def settle(caller: Caller, params: methods.SettleParams) -> Effect:
    oversight = caller.services.sessions.oversight
    return await asyncio.shield(oversight.settle(params, caller.role, caller.env))


@handles(methods.SET_MODE)
async def set_mode(caller: Caller, params: methods.SetModeParams) -> Session:
    return await asyncio.shield(caller.services.sessions.oversight.set_mode(params, caller.role))


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> methods.Waited:
    return await caller.services.sessions.oversight.wait(params, for_all=False)


@handles(methods.WAIT_ALL)
async def wait_all(caller: Caller, params: methods.WaitParams) -> methods.Waited:
    return await caller.services.sessions.oversight.wait(params, for_all=True)
